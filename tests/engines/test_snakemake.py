"""The Snakemake workflow, on the real snakemake."""

import os
import unittest

from campaign import ENGINES, Campaign, exact, read
from tools import need

SNAKEMAKE = os.environ.get("SNAKEMAKE", "snakemake")
need(programs=[SNAKEMAKE])


class Snakemake(Campaign):
    def snakemake(self, *settings, succeeds=True):
        return self.start(
            *(SNAKEMAKE, "-s", ENGINES / "snakemake/Snakefile", "--cores", "6"),
            *("--set-threads", "partial=3", "--set-resources", "partial:mem_mb=600"),
            *("--config", "dataset=/entry/A", "pause=0", *settings),
            succeeds=succeeds,
        )

    def test_accidents_and_then_changed_files(self):
        not_utf8 = self.files[6].with_name(os.fsdecode(b"caf\xe9.h5"))
        self.files[6] = self.files[6].rename(not_utf8)
        settings = ("inputs=runs/*.h5", "operation=mean", "axes=0")
        self.snakemake(*settings)
        self.assert_result("results/result.h5", "mean")
        calls = self.calls()
        self.assert_each_accident_was_retried(calls)
        limits = {(c.words[0], c.flag("--threads"), c.flag("--memory")) for c in calls}
        self.assertEqual(limits, {("mean", "3", "300MB"), ("run", "4", "1000MB")})

        # One file goes, and one is replaced by an older one, which time stamps alone would miss.
        self.files[7].unlink()
        self.data = self.data[:7]
        self.data[3] *= 3
        self.write(3)
        os.utime(self.files[3], (1e9, 1e9))
        self.snakemake(*settings)
        self.assert_result("results/result.h5", "mean")
        self.assertEqual(sorted(call.words[0] for call in self.calls()), ["mean", "run"])

    def test_a_list_with_options_and_an_output_among_the_inputs(self):
        names = "inputs=[runs/données 数据.h5]"
        self.snakemake(names, "axes=[]", "options={x.slice: '5:7'}", "out=a/b")
        result = self.folder / "a/b/result.h5"
        self.assert_bits(read(result, "result")[1], exact(self.data[6, 6:7]))

        refusal = self.snakemake("inputs=a/b/*.h5", "out=a/b", succeeds=False)
        self.assertIn("is an output of this workflow", refusal.stdout)
        self.assertEqual(read(result, "result").shape, (2, 6))

    def test_a_slice_that_yaml_reads_as_a_number(self):
        (self.folder / "settings.yaml").write_text("options: {x.slice: 1:20}")
        refusal = self.snakemake("inputs=runs/*.h5", "--configfile=settings.yaml", succeeds=False)
        self.assertIn("Put x.slice in quotes: YAML has read it as 80", refusal.stdout)


if __name__ == "__main__":
    unittest.main()
