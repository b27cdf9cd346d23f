"""The public functions. Each hands its arguments to `dispatch.call`."""
