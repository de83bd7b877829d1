//! swamp's workflows, vaults and daily commands.
