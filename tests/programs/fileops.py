"""fileops.py SEED COUNT does random things to the files here, and prints all that it finds."""

import errno
import os
import random
import stat
import sys

rng = random.Random(int(sys.argv[1]))
TOP = os.getcwd()


def path():
    names = [rng.choice("abcd") for _ in range(rng.choice([1, 1, 2, 2, 3]))]
    if rng.random() < 0.1:
        names.insert(rng.randrange(len(names)), rng.choice([".", "a/../b"]))
    return "/".join([TOP] * (rng.random() < 0.2) + names)


def use(name, flags, data=b""):
    fd = os.open(name, flags, 0o644)
    try:
        return os.write(fd, data) if data else os.read(fd, 100)
    finally:
        os.close(fd)


def facts(name, follow):
    about = os.stat(name, follow_symlinks=follow)
    return about.st_mode & ~0o777 if not stat.S_ISREG(about.st_mode) else (about.st_mode,
                                                                           about.st_size)


def in_folder(name):
    fd = os.open(name, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.mkdir("c", dir_fd=fd)
        return sorted(os.listdir(fd))
    finally:
        os.close(fd)


def from_folder(name):
    os.chdir(name)
    try:
        return os.path.relpath(os.getcwd(), TOP), use("d", os.O_WRONLY | os.O_CREAT, b"in")
    finally:
        os.chdir(TOP)


def chmod_open(name):
    fd = os.open(name, os.O_RDONLY)
    os.fchmod(fd, 0o750)
    os.close(fd)


WAYS = [os.O_WRONLY | os.O_CREAT | os.O_TRUNC, os.O_WRONLY | os.O_CREAT | os.O_APPEND, os.O_RDWR,
        os.O_WRONLY | os.O_CREAT | os.O_EXCL, os.O_WRONLY | os.O_NOFOLLOW]
OPERATIONS = {
    "read": lambda name: use(name, os.O_RDONLY),
    "write": lambda name: use(name, rng.choice(WAYS), str(rng.randrange(1000)).encode()),
    "stat": lambda name: facts(name, rng.random() < 0.5),
    "list": lambda name: sorted(os.listdir(name)),
    "mkdir": os.mkdir,
    "rmdir": os.rmdir,
    "unlink": os.unlink,
    "rename": lambda name: os.rename(name, path()),
    "symlink": lambda name: os.symlink(path(), name),
    "readlink": lambda name: os.readlink(name).replace(TOP, ""),
    "truncate": lambda name: os.truncate(name, 2),
    "chmod": lambda name: os.chmod(name, 0o700),
    "fchmod": chmod_open,
    "mkdirat": in_folder,
    "chdir": from_folder,
}

for step in range(int(sys.argv[2])):
    operation, target = rng.choice(list(OPERATIONS)), path()
    try:
        outcome = OPERATIONS[operation](target)
    except OSError as error:
        # Where several things are wrong with a rename, the kernel may name any.
        outcome = "failed" if operation == "rename" else errno.errorcode[error.errno]
    print(step, operation, target.replace(TOP, "TOP"), outcome)
for folder, _, names in sorted(os.walk(".")):
    print(folder, [(name, os.path.islink(f"{folder}/{name}") or use(f"{folder}/{name}", 0))
                   for name in sorted(names)])
