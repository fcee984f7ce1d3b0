"""Stands in for ssh and sshd between the hosts of tests/bed.

    ssh.py [OPTION...] HOST COMMAND...
    ssh.py --serve HOST

As with ssh, the command is no descendant of the client, and inherits only its three streams.
"""

import os
import socket
import socketserver
import subprocess
import sys

ADDRESS = "/dev/shm/ssh-{}"  # which is the bed's own
LONGEST_COMMAND = 1 << 17


class Session(socketserver.BaseRequestHandler):
    def handle(self):
        command, streams, *_ = socket.recv_fds(self.request, LONGEST_COMMAND, 3)
        home = os.environ["TMPDIR"]
        status = subprocess.call(
            ["sh", "-c", command], stdin=streams[0], stdout=streams[1], stderr=streams[2], cwd=home,
            env={"PATH": os.environ["PATH"], "HOME": home, "TMPDIR": home,
                 "HWLOC_COMPONENTS": "-gl"}, start_new_session=True)
        self.request.send(bytes([status if status >= 0 else 255]))


class Server(socketserver.ForkingMixIn, socketserver.UnixStreamServer):
    socket_type = socket.SOCK_SEQPACKET


def call(host, *command):
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as line:
        line.connect(ADDRESS.format(host))
        socket.send_fds(line, [os.fsencode(" ".join(command))], [0, 1, 2])
        return (line.recv(1) or [255])[0]


words = sys.argv[1:]
if words[0] == "--serve":
    Server(ADDRESS.format(words[1]), Session).serve_forever()
while words[0].startswith("-"):
    del words[0]
sys.exit(call(*words))
