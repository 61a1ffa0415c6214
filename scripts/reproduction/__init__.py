"""Tables and figures of Katzman et al. (DeepSurv) and Bonato et al. (2011), with our results."""
