-- The relay's database, and two accounts with no more rights than it needs. For MariaDB and MySQL.
--
-- Before you run it, replace:
--   CHANGE-ME      with two passwords of your own (`openssl rand -hex 24`)
--   '%'            with the address or network of the relay's machines
--   lme            with the name of the host's main database
--   lme_callback   with the name of the database that holds callback_event
--   status_sync    with RELAY_FLAG_COLUMN, if you set that
--
-- Run each part on the server that holds its database. Parts 2 and 3 need the host's migrations to have run.
-- An anonymous ''@'localhost', which some installers leave, hides these accounts from local clients: drop it.
-- With RELAY_CHANNELS empty, only part 1 is needed.

-- 1. DATABASE_URL: the relay's own tables.
CREATE DATABASE IF NOT EXISTS relay CHARACTER SET utf8mb4;
CREATE USER IF NOT EXISTS 'relay'@'%' IDENTIFIED BY 'CHANGE-ME';
GRANT SELECT, INSERT, UPDATE, DELETE ON relay.* TO 'relay'@'%';
-- Only `migrate` uses these.
GRANT CREATE, ALTER, DROP, INDEX, REFERENCES ON relay.* TO 'relay'@'%';

-- 2. HOST_DATABASE_URL: the host's main database.
CREATE USER IF NOT EXISTS 'relay_host'@'%' IDENTIFIED BY 'CHANGE-ME';
GRANT SELECT ON lme.bots TO 'relay_host'@'%';
GRANT SELECT ON lme.line_user TO 'relay_host'@'%';
GRANT SELECT, UPDATE (status_sync) ON lme.tag_history TO 'relay_host'@'%';
GRANT SELECT, UPDATE (status_sync) ON lme.friend_info_history TO 'relay_host'@'%';
-- The worker writes the two counters, and the admin the two switches.
GRANT SELECT, UPDATE (consecutive_failure_count, notify_consecutive_failure_count, is_enabled, notify_is_enabled)
  ON lme.webhook_relay_setting TO 'relay_host'@'%';
GRANT SELECT, INSERT ON lme.webhook_relay_error TO 'relay_host'@'%';
-- Only if retention is to remove old error rows too:
-- GRANT DELETE ON lme.webhook_relay_error TO 'relay_host'@'%';

-- 3. CALLBACK_DATABASE_URL: where callback_event lives. With RELAY_CALLBACK_FLAG_COLUMN=none, grant only SELECT.
CREATE USER IF NOT EXISTS 'relay_host'@'%' IDENTIFIED BY 'CHANGE-ME';
GRANT SELECT, UPDATE (status_sync) ON lme_callback.callback_event TO 'relay_host'@'%';
