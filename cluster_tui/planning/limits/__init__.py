"""The one check of a job against the limits of its site, now and as other jobs end."""
