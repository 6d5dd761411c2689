"""Evidence from the store: keys, exports, imports, checkpoints and audits. `pramana_proto.verify` checks it."""
