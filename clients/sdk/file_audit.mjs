// Preloaded into a Node.js bot: logs the files that it reads and writes, in the format of file_audit.py.

import fs from "node:fs";
import module from "node:module";
import os from "node:os";
import path from "node:path";
import { fileURLToPath } from "node:url";

const { COGMATCH_JOURNAL: journalPath, COGMATCH_BOT_DIRECTORY: botDirectory } = process.env;
const SYSTEM_PREFIXES = ["/dev/", "/etc/", "/proc/", "/run/", "/sys/", "/usr/", `${os.homedir()}/.`];
const journal = fs.openSync(journalPath, "a");
const logged = new Set();

function getSignature(file) {
  const status = fs.statSync(file, { bigint: true, throwIfNoEntry: false });
  return status?.isFile() ? `${status.ino} ${status.size} ${status.mtimeNs} ${status.ctimeNs}` : "";
}

function logAccess(kind, location) {
  try {
    const file = path.resolve(location instanceof URL ? fileURLToPath(location) : location);
    const isHostFile = !file.startsWith(`${botDirectory}/`) && SYSTEM_PREFIXES.some((p) => file.startsWith(p));
    if (isHostFile || logged.has(kind + file) || (kind === "read" && file.includes("/node_modules/"))) return;
    logged.add(kind + file);
    fs.writeSync(journal, `${JSON.stringify([kind, path.relative(botDirectory, file), getSignature(file)])}\n`);
  } catch {
    // `location` is a file descriptor, or a path that the call itself will reject.
  }
}

function isWriteFlag(flag) {
  return typeof flag === "number" ? flag & (fs.constants.O_WRONLY | fs.constants.O_RDWR) : /[wa+]/.test(flag);
}

const logRead = (file) => logAccess("read", file);
const logWrite = (file) => logAccess("write", file);
const LOGGERS = {
  open: (file, flag) => (typeof flag !== "function" && isWriteFlag(flag ?? "r") ? logWrite : logRead)(file),
  readFile: logRead,
  writeFile: logWrite,
  appendFile: logWrite,
  truncate: logWrite,
  unlink: logWrite,
  rm: logWrite,
  copyFile: (_source, target) => logWrite(target),
  rename: (source, target) => [source, target].forEach(logWrite),
};

for (const [name, log] of Object.entries(LOGGERS)) {
  for (const [owner, key] of [[fs, name], [fs, `${name}Sync`], [fs.promises, name]]) {
    owner[key] = new Proxy(owner[key], {
      apply(original, self, args) {
        log(...args);
        return Reflect.apply(original, self, args);
      },
    });
  }
}
module.syncBuiltinESMExports();
module.registerHooks({
  load(url, context, nextLoad) {
    if (url.startsWith("file:")) logRead(new URL(url));
    return nextLoad(url, context);
  },
});
