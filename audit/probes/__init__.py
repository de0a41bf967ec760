"""The probe that users may fit themselves."""
