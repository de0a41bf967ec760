"""The works that a methods paragraph can cite."""

from dataclasses import dataclass

from wazn.reports.wording import listed


@dataclass(frozen=True)
class Work:
    key: str
    authors: tuple[str, ...]
    """Each as `Surname, Given names`."""
    year: int
    title: str
    venue: str
    volume: int | None = None
    """Of a journal. A work without one is in proceedings."""
    pages: str = ""

    def citation(self) -> str:
        """`Holm, 1979`, `Agresti and Min, 2005` or `Hewitt et al., 2021`."""
        surnames = [author.partition(",")[0] for author in self.authors]
        return f"{f'{surnames[0]} et al.' if surnames[2:] else listed(surnames)}, {self.year}"

    def reference(self) -> str:
        authors = listed(" ".join(reversed(author.split(", "))) for author in self.authors)
        venue = f"{self.venue} {self.volume}" if self.volume else self.venue
        place = f"{venue}, {self.pages}" if self.pages else venue
        return f"{authors}. {self.year}. {self.title}. {place}."


_EMNLP = "Proceedings of the {} Conference on Empirical Methods in Natural Language Processing"
_ACL = "Proceedings of the {} Annual Meeting of the Association for Computational Linguistics"

AGRESTI_MIN = Work(
    "agresti-min-2005",
    ("Agresti, Alan", "Min, Yongyi"),
    2005,
    "Simple improved confidence intervals for comparing matched proportions",
    "Statistics in Medicine",
    24,
    "729–740",
)
BESAG_CLIFFORD = Work(
    "besag-clifford-1991",
    ("Besag, J.", "Clifford, P."),
    1991,
    "Sequential Monte Carlo p-values",
    "Biometrika",
    78,
    "301–304",
)
CONDITIONAL_PROBING = Work(
    "hewitt-etal-2021",
    ("Hewitt, John", "Ethayarajh, Kawin", "Liang, Percy", "Manning, Christopher"),
    2021,
    "Conditional probing: measuring usable information beyond a baseline",
    _EMNLP.format(2021),
    pages="1626–1639",
)
CONTROL_TASKS = Work(
    "hewitt-liang-2019",
    ("Hewitt, John", "Liang, Percy"),
    2019,
    "Designing and Interpreting Probes with Control Tasks",
    "Proceedings of EMNLP-IJCNLP",
    pages="2733–2743",
)
HOLM = Work(
    "holm-1979",
    ("Holm, Sture",),
    1979,
    "A simple sequentially rejective multiple test procedure",
    "Scandinavian Journal of Statistics",
    6,
    "65–70",
)
JOHNSON = Work(
    "johnson-1978",
    ("Johnson, Norman J.",),
    1978,
    "Modified t tests and confidence intervals for asymmetrical populations",
    "Journal of the American Statistical Association",
    73,
    "536–544",
)
KAUF_IVANOVA = Work(
    "kauf-ivanova-2023",
    ("Kauf, Carina", "Ivanova, Anna"),
    2023,
    "A Better Way to Do Masked Language Model Scoring",
    f"{_ACL.format('61st')} (Volume 2: Short Papers)",
    pages="925–935",
)
LEACE = Work(
    "belrose-etal-2023",
    (
        *("Belrose, Nora", "Schneider-Joseph, David", "Ravfogel, Shauli"),
        *("Cotterell, Ryan", "Raff, Edward", "Biderman, Stella"),
    ),
    2023,
    "LEACE: Perfect Linear Concept Erasure in Closed Form",
    "Advances in Neural Information Processing Systems 36",
)
ONLINE_CODE = Work(
    "voita-titov-2020",
    ("Voita, Elena", "Titov, Ivan"),
    2020,
    "Information-Theoretic Probing with Minimum Description Length",
    _EMNLP.format(2020),
    pages="183–196",
)
ROMANO_WOLF = Work(
    "romano-wolf-2005",
    ("Romano, Joseph P.", "Wolf, Michael"),
    2005,
    "Stepwise multiple testing as formalized data snooping",
    "Econometrica",
    73,
    "1237–1282",
)
SALAZAR = Work(
    "salazar-etal-2020",
    ("Salazar, Julian", "Liang, Davis", "Nguyen, Toan Q.", "Kirchhoff, Katrin"),
    2020,
    "Masked Language Model Scoring",
    _ACL.format("58th"),
)
SCHUIRMANN = Work(
    "schuirmann-1987",
    ("Schuirmann, D. J.",),
    1987,
    "A comparison of the two one-sided tests procedure and the power approach for assessing the "
    "equivalence of average bioavailability",
    "Journal of Pharmacokinetics and Biopharmaceutics",
    15,
    "657–680",
)
TWO_WAY_CLUSTERS = Work(
    "cameron-etal-2011",
    ("Cameron, A. Colin", "Gelbach, Jonah B.", "Miller, Douglas L."),
    2011,
    "Robust inference with multiway clustering",
    "Journal of Business & Economic Statistics",
    29,
    "238–249",
)
