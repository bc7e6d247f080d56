from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest


class Mixture(NamedTuple):
    bulk: pd.DataFrame
    profiles: pd.DataFrame
    truth: pd.DataFrame
    markers: dict[str, list[str]]


def make_mixture(noise=0.03, samples=24, genes=900, seed=0):
    """Three types in falling order of abundance, with 60 markers each and equal total signal."""
    random = np.random.default_rng(seed)
    names = ["liver", "brain", "lung"]
    profiles = random.lognormal(5, 1.5, (genes, 1)) * random.lognormal(0, 0.4, (genes, 3))
    profiles[:180] *= np.repeat(np.eye(3), 60, axis=0)
    profiles *= 500 * genes / profiles.sum(axis=0)
    profiles = pd.DataFrame(profiles, [f"G{n}" for n in range(genes)], names)
    truth = pd.DataFrame(random.dirichlet([5, 3, 1.5], samples), columns=names).rename("s{}".format)
    bulk = profiles @ truth.T * random.lognormal(0, noise, (genes, samples))
    markers = {name: list(profiles.index[60 * k : 60 * k + 60]) for k, name in enumerate(names)}
    return Mixture(bulk.rename_axis("gene"), profiles.rename_axis("gene"), truth, markers)


@pytest.fixture
def mixture():
    return make_mixture()


@pytest.fixture(scope="session")
def public(shared):
    return shared / "data" / "expression"


def read(path):
    return pd.read_csv(path, sep="\t", index_col=0)
