"""The families of agents. Each has one file here, which declares its settings and says where its code is."""
