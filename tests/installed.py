"""Kiln as `meson install` leaves it, in a folder outside the checkout."""

import json
import os
import subprocess

from tests.harness import BUILD, run


class Installed:
    def __init__(self, root):
        run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", root)
        options = json.loads((BUILD / "meson-info/intro-buildoptions.json").read_text())
        options = {option["name"]: option["value"] for option in options}
        self.root, self.prefix = root, root / options["prefix"].lstrip("/")
        self.libraries = self.prefix / options["libdir"]
        self.sanitizers = options["b_sanitize"]

    def compile(self, source, program, *flags, compiler="cc"):
        settings = {
            "PKG_CONFIG_PATH": f"{self.libraries}/pkgconfig",
            "PKG_CONFIG_SYSROOT_DIR": str(self.root),
        }
        kiln = run("pkg-config", "--cflags", "--libs", "kiln", env=settings).split()
        checks = [] if self.sanitizers == "none" else [f"-fsanitize={self.sanitizers}"]
        rpath = f"-Wl,-rpath,{self.libraries}"
        run(compiler, "-Wall", "-Werror", *checks, source, "-o", program, *kiln, rpath, *flags)
        return program

    def start(self, server, *command, env=None, **options):
        """Starts an installed program, or any other, as a client of a daemon or of a URL."""
        settings = {
            "PATH": f"{self.prefix}/bin:{os.environ['PATH']}",
            "KILN_SERVER": getattr(server, "url", server),
        }
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        return subprocess.Popen(
            list(map(str, command)), env={**os.environ, **settings, **(env or {})}, **options
        )

    def run(self, server, *command, status=0, input=b"", **options):
        """Returns its output and its errors, as text."""
        process = self.start(server, *command, stdin=subprocess.PIPE, **options)
        out, errors = (each.decode(errors="replace") for each in process.communicate(input, 120))
        assert process.returncode == status, (out, errors)
        return out, errors
