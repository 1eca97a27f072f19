"""The works that a methods paragraph may cite."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from fewframes.report.markup import latex
from fewframes.scores.series import Series

_AAAI = "AAAI Conference on Artificial Intelligence"
_ICLR = "International Conference on Learning Representations"
_ICML = "International Conference on Machine Learning"
_NEURIPS = "Advances in Neural Information Processing Systems"
_JAIR = "Journal of Artificial Intelligence Research"


@dataclass(frozen=True)
class Work:
    """A publication. `authors` is BibTeX's list, and braces in `title` keep capitals."""

    authors: str
    year: int
    title: str
    venue: str
    details: Mapping[str, str] = field(default_factory=dict)

    @property
    def author_and_year(self) -> str:
        first, *others = (author.partition(",")[0] for author in self.authors.split(" and "))
        authors = f"{first} et al." if len(others) > 1 else " and ".join([first, *others])
        return f"{authors}, {self.year}"

    @property
    def reference(self) -> str:
        title = self.title.replace("{", "").replace("}", "").replace("`", "'")
        return f"{self.author_and_year}. {title}{'' if title.endswith('?') else '.'} {self.venue}."

    def bibtex(self, key: str) -> str:
        kind, venue = "article", "journal"
        if self.venue in (_AAAI, _ICLR, _ICML, _NEURIPS):
            kind, venue = "inproceedings", "booktitle"
        elif self.venue.startswith("https://"):
            kind, venue = "misc", "howpublished"
        fields = {"author": latex(self.authors), "title": self.title, venue: latex(self.venue), **self.details}
        lines = [f"  {name} = {{{value}}},\n" for name, value in (fields | {"year": str(self.year)}).items()]
        return f"@{kind}{{{key},\n{''.join(lines)}}}\n"


WORKS = {
    "agarwal2021deep": Work(
        "Agarwal, Rishabh and Schwarzer, Max and Castro, Pablo Samuel and Courville, Aaron and Bellemare, Marc G.",
        2021, "Deep Reinforcement Learning at the Edge of the Statistical Precipice", _NEURIPS,
    ),
    "bellemare2013arcade": Work(
        "Bellemare, Marc G. and Naddaf, Yavar and Veness, Joel and Bowling, Michael",
        2013, "The {Arcade Learning Environment}: An Evaluation Platform for General Agents", _JAIR,
        {"volume": "47", "pages": "253--279"},
    ),
    "bellemare2017distributional": Work(
        "Bellemare, Marc G. and Dabney, Will and Munos, Rémi",
        2017, "A Distributional Perspective on Reinforcement Learning", _ICML,
    ),
    "dabney2018distributional": Work(
        "Dabney, Will and Rowland, Mark and Bellemare, Marc G. and Munos, Rémi",
        2018, "Distributional Reinforcement Learning with Quantile Regression", _AAAI,
    ),
    "dabney2018implicit": Work(
        "Dabney, Will and Ostrovski, Georg and Silver, David and Munos, Rémi",
        2018, "Implicit Quantile Networks for Distributional Reinforcement Learning", _ICML,
    ),
    "doro2023sample": Work(
        "D'Oro, Pierluca and Schwarzer, Max and Nikishin, Evgenii and Bacon, Pierre-Luc and Bellemare, Marc G. and "
        "Courville, Aaron",
        2023, "Sample-Efficient Reinforcement Learning by Breaking the Replay Ratio Barrier", _ICLR,
    ),
    "hessel2018rainbow": Work(
        "Hessel, Matteo and Modayil, Joseph and van Hasselt, Hado and Schaul, Tom and Ostrovski, Georg and "
        "Dabney, Will and Horgan, Dan and Piot, Bilal and Azar, Mohammad and Silver, David",
        2018, "Rainbow: Combining Improvements in Deep Reinforcement Learning", _AAAI,
    ),
    "holm1979simple": Work(
        "Holm, Sture",
        1979, "A Simple Sequentially Rejective Multiple Test Procedure", "Scandinavian Journal of Statistics",
        {"volume": "6", "number": "2", "pages": "65--70"},
    ),
    "kielak2020importance": Work(
        "Kielak, Kacper",
        2020, "Importance of Using Appropriate Baselines for Evaluation of Data-Efficiency in Deep Reinforcement "
        "Learning for {Atari}", "arXiv preprint arXiv:2003.10181",
    ),
    "laskin2020curl": Work(
        "Laskin, Michael and Srinivas, Aravind and Abbeel, Pieter",
        2020, "{CURL}: Contrastive Unsupervised Representations for Reinforcement Learning", _ICML,
    ),
    "machado2018revisiting": Work(
        "Machado, Marlos C. and Bellemare, Marc G. and Talvitie, Erik and Veness, Joel and Hausknecht, Matthew and "
        "Bowling, Michael",
        2018, "Revisiting the {Arcade Learning Environment}: Evaluation Protocols and Open Problems for General Agents",
        _JAIR, {"volume": "61", "pages": "523--562"},
    ),
    "mnih2015human": Work(
        "Mnih, Volodymyr and Kavukcuoglu, Koray and Silver, David and Rusu, Andrei A. and Veness, Joel and "
        "Bellemare, Marc G. and Graves, Alex and Riedmiller, Martin and Fidjeland, Andreas K. and Ostrovski, Georg "
        "and others",
        2015, "Human-Level Control through Deep Reinforcement Learning", "Nature",
        {"volume": "518", "number": "7540", "pages": "529--533"},
    ),
    "quan2020dqnzoo": Work(
        "Quan, John and Ostrovski, Georg",
        2020, "{DQN} {Zoo}: Reference Implementations of {DQN}-Based Agents", "https://github.com/deepmind/dqn_zoo",
    ),
    "schaul2016prioritized": Work(
        "Schaul, Tom and Quan, John and Antonoglou, Ioannis and Silver, David",
        2016, "Prioritized Experience Replay", _ICLR,
    ),
    "schwarzer2021data": Work(
        "Schwarzer, Max and Anand, Ankesh and Goel, Rishab and Hjelm, R. Devon and Courville, Aaron and "
        "Bachman, Philip",
        2021, "Data-Efficient Reinforcement Learning with Self-Predictive Representations", _ICLR,
    ),
    "schwarzer2023bigger": Work(
        "Schwarzer, Max and Obando-Ceron, Johan and Courville, Aaron and Bellemare, Marc G. and Agarwal, Rishabh and "
        "Castro, Pablo Samuel",
        2023, "Bigger, Better, Faster: Human-Level {Atari} with Human-Level Efficiency", _ICML,
    ),
    "towers2024gymnasium": Work(
        "Towers, Mark and Kwiatkowski, Ariel and Terry, Jordan and Balis, John U. and De Cola, Gianluca and "
        "Deleu, Tristan and Goulão, Manuel and Kallinteris, Andreas and Krimmel, Markus and KG, Arjun and others",
        2024, "Gymnasium: A Standard Interface for Reinforcement Learning Environments",
        "arXiv preprint arXiv:2407.17032",
    ),
    "vanhasselt2016deep": Work(
        "van Hasselt, Hado and Guez, Arthur and Silver, David",
        2016, "Deep Reinforcement Learning with Double {Q}-Learning", _AAAI,
    ),
    "vanhasselt2019when": Work(
        "van Hasselt, Hado and Hessel, Matteo and Aslanides, John",
        2019, "When to Use Parametric Models in Reinforcement Learning?", _NEURIPS,
    ),
    "wang2016dueling": Work(
        "Wang, Ziyu and Schaul, Tom and Hessel, Matteo and van Hasselt, Hado and Lanctot, Marc and de Freitas, Nando",
        2016, "Dueling Network Architectures for Deep Reinforcement Learning", _ICML,
    ),
    "welch1947generalization": Work(
        "Welch, B. L.",
        1947, "The Generalization of `{Student's}' Problem When Several Different Population Variances Are Involved",
        "Biometrika", {"volume": "34", "number": "1--2", "pages": "28--35"},
    ),
    "yarats2021image": Work(
        "Yarats, Denis and Kostrikov, Ilya and Fergus, Rob",
        2021, "Image Augmentation Is All You Need: Regularizing Deep Reinforcement Learning from Pixels", _ICLR,
    ),
    "young2019minatar": Work(
        "Young, Kenny and Tian, Tian",
        2019, "{MinAtar}: An {Atari}-Inspired Testbed for Thorough and Reproducible Reinforcement Learning Experiments",
        "arXiv preprint arXiv:1903.03176",
    ),
}  # fmt: skip


class PublishedAgent(NamedTuple):
    name: str
    keys: tuple[str, ...]


AGENTS = {
    "dqn": PublishedAgent("DQN", ("mnih2015human",)),
    "double-q": PublishedAgent("Double-Q", ("vanhasselt2016deep",)),
    "dueling": PublishedAgent("Dueling", ("wang2016dueling",)),
    "prioritized": PublishedAgent("Prioritized", ("schaul2016prioritized",)),
    "c51": PublishedAgent("C51", ("bellemare2017distributional",)),
    "qr-dqn": PublishedAgent("QR-DQN", ("dabney2018distributional",)),
    "iqn": PublishedAgent("IQN", ("dabney2018implicit",)),
    "rainbow": PublishedAgent("Rainbow", ("hessel2018rainbow",)),
    "der": PublishedAgent("DER", ("vanhasselt2019when",)),
    "otr": PublishedAgent("OTR", ("kielak2020importance",)),
    "drq": PublishedAgent("DrQ", ("yarats2021image",)),
    "drq-eps": PublishedAgent("DrQ(ε)", ("yarats2021image", "agarwal2021deep")),
    "curl": PublishedAgent("CURL", ("laskin2020curl",)),
    "spr": PublishedAgent("SPR", ("schwarzer2021data",)),
    "sr-spr": PublishedAgent("SR-SPR", ("doro2023sample",)),
    "bbf": PublishedAgent("BBF", ("schwarzer2023bigger",)),
}


def built_in_agent(series: Series) -> PublishedAgent | None:
    """The agent that it ran. None for a plugin or a score file, where a name does not prove what the agent is."""
    return None if series.from_file or "plugins" in series.settings else AGENTS.get(series.algorithm)


def bibliography(keys: Iterable[str]) -> str:
    return "\n".join(WORKS[key].bibtex(key) for key in sorted(keys))
