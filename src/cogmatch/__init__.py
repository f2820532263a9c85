"""cogmatch: a server on which bots play social-dilemma games over WebSockets."""

__version__ = "0.1.0"
