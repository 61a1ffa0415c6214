"""The SurvSet cohorts used to choose the ensemble's defaults, and those held out to test them.

Excluded: start-stop data, non-patient cohorts, cohorts under 80 rows, duplicates, and the cohorts
of the two papers. The rest were partitioned by name before any model was fitted.
"""

CLINICAL = """
acath actg Aids2 Bergamaschi breast burn cancer cgd colon cost d.oropha.rec dataDIVAT1 dataDIVAT2
dataDIVAT3 Dialysis e1684 flchain follic Framingham grace hepatoCellular LeukSurv Melanoma mgus
micro.censure nwtco ova pbc Pbc3 pharmacoSmoking phpl04K8a prostate prostateSurvival rdata
retinopathy rhc smarto stagec TRACE uis veteran vlbw whas500 wpbc Z243 zinc
""".split()  # noqa: SIM905
EXPRESSION = ["AML_Bull", "chop", "dataOvarian1", "DLBCL", "MCLcleaned", "NSBCD"]

HELD_OUT = [name for index, name in enumerate(CLINICAL) if index % 5 in (1, 3)] + EXPRESSION[1::2]
DEVELOPMENT = [name for name in CLINICAL + EXPRESSION if name not in HELD_OUT]
