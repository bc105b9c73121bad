-- Whether the session's worktree was not set up, because its project's commands are not trusted.
ALTER TABLE sessions ADD COLUMN awaits_trust INTEGER NOT NULL DEFAULT 0;
CREATE INDEX sessions_by_parent ON sessions (parent) WHERE parent IS NOT NULL;

-- Whether the message is a note that wakes nobody.
ALTER TABLE messages ADD COLUMN quiet INTEGER NOT NULL DEFAULT 0;

CREATE TABLE landings (
    n           INTEGER PRIMARY KEY,
    id          TEXT NOT NULL UNIQUE,
    author      TEXT NOT NULL,
    exchange    TEXT,
    asker       TEXT,
    requester   TEXT NOT NULL,
    -- The call that asked for it, so that a repeat of that call makes no second one.
    call        TEXT NOT NULL,
    machine     INTEGER NOT NULL,
    -- Hashes of the repository and the target branch, and of how the commit is merged.
    target      INTEGER NOT NULL,
    options     INTEGER NOT NULL,
    head        TEXT NOT NULL,
    runs_checks INTEGER NOT NULL,
    status      TEXT NOT NULL,
    live        INTEGER NOT NULL,
    reason      TEXT,
    since       INTEGER NOT NULL,
    turn        INTEGER NOT NULL,
    retries     INTEGER NOT NULL,
    -- The target's tip when it was merged, and the commit that then passed the checks.
    onto        TEXT,
    checked     TEXT,
    -- What became of the worktree and the branch after it landed.
    cleanup     TEXT,
    -- JSON: what no rule depends on, such as the names of the two branches.
    details     TEXT NOT NULL
) STRICT;

CREATE INDEX landings_live ON landings (n) WHERE live;
CREATE INDEX landings_by_author ON landings (author);
CREATE INDEX landings_by_call ON landings (call);
CREATE INDEX landings_to_clean_up ON landings (machine) WHERE status = 'landed' AND cleanup IS NULL;

-- The commands that `recado trust` has allowed in each `.recado.toml`, as JSON.
CREATE TABLE trusted_commands (
    machine  INTEGER NOT NULL,
    file     TEXT NOT NULL,
    commands TEXT NOT NULL,
    PRIMARY KEY (machine, file)
) STRICT, WITHOUT ROWID;

-- JSON: the ids of the delegations that this one comes after.
ALTER TABLE exchanges ADD COLUMN after TEXT NOT NULL DEFAULT '[]';

-- Whether the operator waits for the session, and has seen it finish.
ALTER TABLE sessions ADD COLUMN attention TEXT NOT NULL DEFAULT 'none';

-- The operator has read the digest up to this time.
INSERT INTO counters VALUES ('seen', unixepoch() * 1000);
CREATE INDEX exchanges_by_time ON exchanges (since) WHERE NOT request;
CREATE INDEX landings_by_time ON landings (since) WHERE NOT live;
