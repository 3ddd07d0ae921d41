"""The parts of `farebox.django`, which presents a view to the gate as a WSGI app."""
