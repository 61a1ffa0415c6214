"""Gene sets from a GMT file, whose lines each hold a set's name, description and genes."""

from pathlib import Path

import numpy as np

from survbench.data.cohort import Cohort
from survbench.errors import InputError
from survbench.io.decoding import read_text
from survbench.io.gene_names import remove_ensembl_version
from survbench.preprocessing.metagenes import GeneCluster
from survbench.records import Array


def read_gene_sets(path: Path) -> dict[str, list[str]]:
    gene_sets: dict[str, list[str]] = {}
    for line_number, line in enumerate(read_text(path).splitlines(), start=1):
        if not line.strip():
            continue
        fields = [field.strip() for field in line.split("\t")]
        if len(fields) < 3 or not fields[0]:
            raise InputError(
                f"{path}, line {line_number}: expected a set name, a description and gene names, "
                "separated by tabs."
            )
        if fields[0] in gene_sets:
            raise InputError(
                f"{path}, line {line_number}: {fields[0]!r} is listed twice. Rename one."
            )
        gene_sets[fields[0]] = list(
            dict.fromkeys(map(remove_ensembl_version, filter(None, fields[2:])))
        )
    return gene_sets


def match_gene_sets(
    path: Path, raw: Cohort, gene_mask: Array
) -> tuple[list[GeneCluster], list[str]]:
    """Return the sets that match a raw column in `gene_mask`, and the names of those that do not.

    A set member matches a column by name, or all probes of a gene by symbol.
    """
    gene_sets = read_gene_sets(path)
    indices_by_name: dict[str, list[int]] = {}
    for j in np.flatnonzero(gene_mask).tolist():
        for name in filter(None, (raw.columns[j].symbol, raw.columns[j].name)):
            indices_by_name.setdefault(remove_ensembl_version(name), []).append(j)
    indices_by_set = {
        name: sorted({j for gene in gene_sets[name] for j in indices_by_name.get(gene, ())})
        for name in gene_sets
    }
    clusters = [
        GeneCluster(name, np.array(indices), np.ones(len(indices)))
        for name, indices in indices_by_set.items()
        if indices
    ]
    if not clusters:
        example_genes = [gene for members in gene_sets.values() for gene in members][:3]
        raise InputError(
            f"{path}: no gene in `gene_sets` matches a column. The sets have names like "
            f"{example_genes}, and the columns like {list(indices_by_name)[:3]}. "
            "Set `dataset.annotation` to a file of gene symbols."
        )
    return clusters, [name for name, indices in indices_by_set.items() if not indices]
