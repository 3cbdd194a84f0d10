"""The release, which manifests record and job keys hold."""

__version__ = "0.5.0"
