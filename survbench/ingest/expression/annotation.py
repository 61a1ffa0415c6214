"""Gene symbols from an annotation file."""

from collections.abc import Collection
from pathlib import Path

from survbench.config.dataset import DatasetConfig
from survbench.errors import InputError
from survbench.ingest.expression.sample_ids import count_common_ids, make_no_match_error
from survbench.io.gene_names import remove_ensembl_version
from survbench.io.reader import read_table


def read_symbols(path: Path, dataset: DatasetConfig, genes: Collection[str]) -> dict[str, str]:
    """Return the symbol of each of `genes` that the file lists, under any Ensembl version."""
    table = read_table(path, dataset, is_main_table=False)
    prefixes = [f"{block}:" for block in dataset.expression_blocks]
    key_by_gene = {
        gene: remove_ensembl_version(gene.removeprefix(next(filter(gene.startswith, prefixes), "")))
        for gene in genes
    }
    ids = {name: list(map(remove_ensembl_version, table.get_ids(name))) for name in table.names}
    probe_column = max(ids, key=lambda name: count_common_ids(ids[name], key_by_gene.values()))
    probes = ids.pop(probe_column)
    if not count_common_ids(probes, key_by_gene.values()):
        raise make_no_match_error(table.source, probes, "the data's gene columns", genes)
    symbol_columns = [n for word in ("symbol", "name", "gene") for n in ids if word in n.lower()]
    if not symbol_columns and len(ids) != 1:
        raise InputError(f"{path}: no column of gene symbols. Name that column `symbol`.")
    symbols = dict(zip(probes, ids[(symbol_columns or list(ids))[0]], strict=True))
    return {g: symbols[key] for g, key in key_by_gene.items() if symbols.get(key, "").strip("-")}
