"""Names that the report and the dashboard still import from here."""

from fewframes.scores.names import _differing_settings as telling_settings
from fewframes.scores.names import divergence_mark, with_additions

__all__ = ["divergence_mark", "telling_settings", "with_additions"]
