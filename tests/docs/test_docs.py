"""Runs what README.md and docs/ show, and follows their links.

Each page gets the files of inputs.py that it names, and its commands run among them in order.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path
from urllib.parse import unquote

from pages import Item, Page
from tools import BUILD, ROOT, need

need(modules=["h5py", "matplotlib", "numpy"], programs=["cc", "cwltool", "jq", "snakemake"])
import inputs  # noqa: E402

PAGES = [Page(path) for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]]

# A command is run if one of these starts it, or starts a part of its pipeline.
PROGRAMS = r"axfold|cc -I\S+|make_particles|snakemake|cwltool|sbatch|draw\.py"
OURS = re.compile(rf"(?:^|[|;&(] *)(?:\w+=\S* +)*(?:\S*/)?(?:{PROGRAMS})(?: |$)")

# What is not run as it stands: the page, a part of the text, and why. Each must match something.
EXCLUDED = [
    ("engines.md", "--profile", "needs a Slurm: tests/engines/one_node_slurm runs it"),
    ("engines.md", "sbatch --array", "needs a Slurm: tests/engines/one_node_slurm runs it"),
    ("extending.md", "axfold difference", "the page first adds this operation to the source"),
    ("install.md", "$P/", "needs an installed tree, which tests/install makes and runs"),
]

# The name under which a page's commands know its workflow, if not flow.yaml, and what that needs.
WORKFLOWS = {"extending.md": ("clipped_mean.yaml", "--plugin libclip.so")}


def axfold(*words):
    return subprocess.run(["axfold", *words], check=True, capture_output=True, text=True).stdout


def is_whole(span):
    """Whether code within a sentence is a command to type, and not just a name or a form."""
    words = [word for word in span.split()[1:] if not word.startswith("-")]
    has_placeholder = re.search(r"(?<![/\w])[A-Z]{2,}|\.\.\.|\b[A-Z]/[A-Z]\b", span)
    needs_more = len(words) == 1 and words[0] not in ("ops", "devices")
    return span.startswith("axfold ") and not has_placeholder and not needs_more


class Docs(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        scratch = tempfile.TemporaryDirectory(prefix="axfold-")
        cls.addClassCleanup(scratch.cleanup)
        cls.scratch = Path(scratch.name)
        cls.files = cls.scratch / "inputs"
        cls.files.mkdir()
        inputs.make(cls.files, ROOT)
        os.environ["XDG_CACHE_HOME"] = str(cls.scratch / "cache")
        os.environ.setdefault("MPLCONFIGDIR", str(BUILD / "tests/matplotlib"))
        backends = json.loads(axfold("devices", "--json"))["backends"]
        cls.absent = [backend["name"] for backend in backends if not backend["available"]]

    def fresh_folder(self, text):
        """It has copies of the inputs, and of the project's folders, that the text names."""
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        sources = {file.name: file for file in self.files.iterdir()}
        for name in ("docs", "plugin/include", "workflows/engines", "workflows/examples"):
            sources[name] = ROOT / name
        for name, source in sources.items():
            if name in text:
                (shutil.copytree if source.is_dir() else shutil.copy)(source, folder / name)
        (folder / "build").symlink_to(BUILD)
        return folder

    def execute(self, text, folder, code=0):
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", text],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        self.assertEqual(done.returncode, code, f"{text}\n{done.stderr}")
        return done

    def check_command(self, item, folder):
        text = item.text
        # A backend that is not here must be refused, and the rest of the line must then work.
        for name in self.absent:
            if re.search(flag := rf"--backend[ =]{name}", text):
                self.execute(text, folder, code=4)
                text = re.sub(flag, "--backend cpu", text)
        done = self.execute(text, folder)
        if item.output:
            self.assertIn(item.output, (done.stdout, done.stderr + done.stdout))

    def check_workflow(self, item, flags):
        if re.search(r"\$\{(stem|relpath)\}", item.text):
            command = f"axfold batch shown.yaml runs/*.h5 --out results {flags}"
        else:
            given = "--set input=particles.h5" if "${input}" in item.text else ""
            command = f"axfold run shown.yaml {given} {flags}"
        folder = self.fresh_folder(command + item.text)
        (folder / "shown.yaml").write_text(item.text)
        self.execute(command, folder)

    def test_commands_and_workflows(self):
        unused, ran = set(EXCLUDED), 0
        for page in PAGES:
            name, flags = WORKFLOWS.get(page.path.name, ("flow.yaml", ""))
            workflows = [item for item in page.items if item.kind == "workflow"]
            folder = self.fresh_folder("\n".join(item.text for item in page.items))
            # A command means the last workflow above it, or else the page's first.
            for item in workflows[:1]:
                (folder / name).write_text(item.text)
            for item in page.items:
                wanted = {"span": is_whole, "command": OURS.search, "workflow": bool}[item.kind]
                if not wanted(item.text):
                    continue
                if matches := {e for e in EXCLUDED if e[0] == page.path.name and e[1] in item.text}:
                    unused -= matches
                    continue
                ran += 1
                with self.subTest(f"{page.path.name}:{item.line}"):
                    if item.kind == "workflow":
                        (folder / name).write_text(item.text)
                        self.check_workflow(item, flags)
                    else:
                        self.check_command(item, folder)
        print(f"ran {ran} commands and workflows of {len(PAGES)} pages")
        self.assertFalse(unused, "these exclusions match nothing")
        self.assertGreater(ran, 40)

    def test_forms_name_real_subcommands_and_flags(self):
        known = set(re.findall(r"[\w-]+", axfold("--help")))
        known |= {op["name"] for op in json.loads(axfold("ops", "--json"))["operations"]}
        for page in PAGES:
            for item in page.items:
                if item.kind == "span" and item.text.startswith("axfold "):
                    names = re.findall(r"(?<=^axfold )[a-z_]+|(?<![\w-])--?[a-z][\w-]*", item.text)
                    self.assertFalse(set(names) - known, f"{page.path.name}:{item.line}")

    def test_the_command_page_has_every_flag_and_exit_code(self):
        page, usage = (ROOT / "docs/command.md").read_text(), axfold("--help")
        flag = r"(?<![\w-])--?[a-z][\w-]*"
        table = page.partition("## Flags")[2].partition("\n## ")[0]
        self.assertEqual({*re.findall(flag, table)} - {"--flag"}, {*re.findall(flag, usage)})
        codes = re.findall(r"^\| (\d+) \|", page, re.M)
        self.assertEqual(codes, re.findall(r"^  (\d+) ", usage, re.M))

    def test_the_new_operation_compiles(self):
        """It uses the plugin's private headers, which may change under it."""
        page = (ROOT / "docs/extending.md").read_text()
        header, source = re.findall(r"^   ```c\n(.*?)^   ```", page, re.M | re.S)
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        (folder / "backends/common").mkdir(parents=True)
        (folder / "backends/common/difference.h").write_text(header)
        (folder / "difference.c").write_text(source)
        paths = shlex.join(f"-I{path}" for path in (folder, ROOT, ROOT / "plugin/include"))
        flags = "-std=c11 -Wall -Werror -D_GNU_SOURCE -DAXF_KERNEL_difference=0"
        self.execute(f"cc -fsyntax-only {flags} {paths} difference.c", folder)

    def test_links_and_anchors(self):
        links = [(page, link) for page in PAGES for link in page.links()]
        self.assertGreater(len(links), 40)
        for page, link in links:
            if not re.match(r"\w+:", link):
                with self.subTest(f"{page.path.name}: {link}"):
                    name, _, anchor = unquote(link).partition("#")
                    target = page.path.parent / name if name else page.path
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertIn(anchor, Page(target).anchors())

    def test_it_finds_each_kind_and_notices_a_wrong_one(self):
        path = self.scratch / "page.md"
        path.write_text(
            "# A `b`, c\n\n    axfold sum \\\n      x=1\n\n    $ axfold sum x=2\n    3\n\n"
            "1. Type `axfold sum x=absent.h5:/A` or [see](#a-b-c), not `[this](one)`.\n\n"
            "   ```sh\n   axfold devices\n   ```\n\n```yaml\nsteps: [{op: summ}]\n```\n"
        )
        page = Page(path)
        self.assertEqual((page.links(), page.anchors()), (["#a-b-c"], ["a-b-c"]))
        good, wrong, absent, fenced, workflow = (item for item in page.items if " " in item.text)
        self.assertEqual(good, Item("command", 3, "axfold sum x=1"))
        self.assertEqual(fenced, Item("command", 12, "axfold devices"))
        self.assertTrue(is_whole(absent.text))
        self.assertRaises(AssertionError, self.check_command, wrong, self.scratch)
        self.assertRaises(AssertionError, self.check_command, absent, self.scratch)
        self.assertRaises(AssertionError, self.check_workflow, workflow, "")


if __name__ == "__main__":
    unittest.main()
