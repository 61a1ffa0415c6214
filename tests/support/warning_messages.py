"""Warning records as text, for assertions on their wording."""


def format_notes(record):
    return tuple(note.format_message() for note in record.notes)
