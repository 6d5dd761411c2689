"""Pramana's formats: records, the chain, values and bundles. All that an auditor must read."""
