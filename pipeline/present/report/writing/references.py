"""The works that jostle cites, by what a sentence calls them."""

REFERENCES = {
    "Biernacki et al. 2000": "Biernacki C, Celeux G, Govaert G (2000). Assessing a mixture model "
    "for clustering with the integrated completed likelihood. IEEE Transactions on Pattern "
    "Analysis and Machine Intelligence 22, 719-725.",
    "Bolck et al. 2004": "Bolck A, Croon M, Hagenaars J (2004). Estimating latent structure models "
    "with categorical variables: one-step versus three-step estimators. Political Analysis 12, "
    "3-27.",
    "Campello et al. 2013": "Campello RJGB, Moulavi D, Sander J (2013). Density-based clustering "
    "based on hierarchical density estimates. Advances in Knowledge Discovery and Data Mining, "
    "160-172.",
    "Fraley and Raftery 2002": "Fraley C, Raftery AE (2002). Model-based clustering, discriminant "
    "analysis, and density estimation. Journal of the American Statistical Association 97, "
    "611-631.",
    "Goodman 1974": "Goodman LA (1974). Exploratory latent structure analysis using both "
    "identifiable and unidentifiable models. Biometrika 61, 215-231.",
    "Gower 1971": "Gower JC (1971). A general coefficient of similarity and some of its "
    "properties. Biometrics 27, 857-871.",
    "Hall 1992": "Hall P (1992). On the removal of skewness by transformation. Journal of the "
    "Royal Statistical Society B 54, 221-228.",
    "Hartigan and Hartigan 1985": "Hartigan JA, Hartigan PM (1985). The dip test of unimodality. "
    "The Annals of Statistics 13, 70-84.",
    "Hennig 2007": "Hennig C (2007). Cluster-wise assessment of cluster stability. Computational "
    "Statistics and Data Analysis 52, 258-271.",
    "Lloyd 1982": "Lloyd SP (1982). Least squares quantization in PCM. IEEE Transactions on "
    "Information Theory 28, 129-137.",
    "McInnes et al. 2018": "McInnes L, Healy J, Melville J (2018). UMAP: uniform manifold "
    "approximation and projection for dimension reduction. arXiv:1802.03426.",
    "McLachlan 1987": "McLachlan GJ (1987). On bootstrapping the likelihood ratio test statistic "
    "for the number of components in a normal mixture. Applied Statistics 36, 318-324.",
    "Monti et al. 2003": "Monti S, Tamayo P, Mesirov J, Golub T (2003). Consensus clustering: a "
    "resampling-based method for class discovery and visualization of gene expression microarray "
    "data. Machine Learning 52, 91-118.",
    "Pedregosa et al. 2011": "Pedregosa F, Varoquaux G, Gramfort A, et al. (2011). Scikit-learn: "
    "machine learning in Python. Journal of Machine Learning Research 12, 2825-2830.",
    "Schubert and Rousseeuw 2021": "Schubert E, Rousseeuw PJ (2021). Fast and eager k-medoids "
    "clustering: O(k) runtime improvement of the PAM, CLARA, and CLARANS algorithms. Information "
    "Systems 101, 101804.",
    "Schwarz 1978": "Schwarz G (1978). Estimating the dimension of a model. The Annals of "
    "Statistics 6, 461-464.",
    "Tibshirani and Walther 2005": "Tibshirani R, Walther G (2005). Cluster validation by "
    "prediction strength. Journal of Computational and Graphical Statistics 14, 511-528.",
    "Traag et al. 2019": "Traag VA, Waltman L, van Eck NJ (2019). From Louvain to Leiden: "
    "guaranteeing well-connected communities. Scientific Reports 9, 5233.",
    "Ward 1963": "Ward JH (1963). Hierarchical grouping to optimize an objective function. Journal "
    "of the American Statistical Association 58, 236-244.",
    "Wilkerson and Hayes 2010": "Wilkerson MD, Hayes DN (2010). ConsensusClusterPlus: a class "
    "discovery tool with confidence assessments and item tracking. Bioinformatics 26, 1572-1573.",
}


def cited_in(text: str) -> list[tuple[str, str]]:
    """As the items of a list."""
    return [("-", reference) for name, reference in REFERENCES.items() if name in text]
