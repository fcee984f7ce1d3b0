"""What a folder holds, for comparing."""

import os


def contents(folder):
    """By relative path: a file's bytes, a link's target, or None for anything else."""
    return {str(path.relative_to(folder)):
            os.readlink(path) if path.is_symlink() else
            path.read_bytes() if path.is_file() else None
            for path in folder.rglob("*")}


def snapshot(folder):
    """Differs after any change to a name, a byte, a mode or a time."""
    stamps = {path: (about.st_mode, about.st_ino, about.st_mtime_ns, about.st_ctime_ns)
              for path in [folder, *folder.rglob("*")] for about in [path.lstat()]}
    return contents(folder), stamps


def fill(folder, files):
    """Makes the folder, with this text in each file."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder
