package runtime

// Capabilities say what a runtime can do. Code that depends on one asks for it, and never which runtime it has.
type Capabilities struct {
	// MaxReplicas is the most replicas of a workload that it runs.
	MaxReplicas int
	// Images says that workloads run from container images. Otherwise they run from binaries in the store.
	Images bool
	// Scheduling says that node selectors, tolerations, labels, CPU requests and storage classes take effect.
	Scheduling bool
	// FilePaths says that the operator sees the user's file system, so that a backup's location can be a path.
	FilePaths bool
}
