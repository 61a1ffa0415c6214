"""The time, status and entry of each row, and the checks that none is lost or misread."""
