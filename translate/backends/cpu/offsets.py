"""Where generated code finds the fields of the contract's structures."""

from ...contract import LaunchInfo, Range, WarpState, layout

LAUNCH_FIELDS, LAUNCH_INFO_SIZE = layout(LaunchInfo)
WARP_FIELDS, WARP_STATE_SIZE = layout(WarpState)
RANGE_FIELDS, RANGE_SIZE = layout(Range)
