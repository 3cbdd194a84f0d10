"""Job folders and the table of results."""

import os
import shutil

import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from helpers.storage import manifests, results


def test_an_edit_that_keeps_the_size_and_date_is_noticed(small, tmp_path):
    [job] = shutil.copytree(small / "runs/preprocess", tmp_path / "jobs").glob("*/")
    path, before = job / "labels.parquet", (job / "labels.parquet").stat()
    assert manifests.whole_manifest(job)
    path.write_bytes(path.read_bytes()[::-1])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert manifests.whole_manifest(job) is None


@given(labels=st.lists(st.text("=+-@'\",\nNA07 ", min_size=1, max_size=4), min_size=1, max_size=4))
def test_labels_survive_results_csv(labels, tmp_path):
    table = results.table(
        [{"group": label, "value": -0.5} for label in labels], measure="class_size"
    )
    results.write_csv(table, tmp_path / "results.csv")
    pd.testing.assert_frame_equal(results.read_csv(tmp_path / "results.csv"), table)
