"""Who may use the admin, and who did what: users, groups, logins and History."""
