"""What scores show: statistics, comparisons and published figures. Nothing here draws or words a finding."""
