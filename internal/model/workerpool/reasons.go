package workerpool

// Reasons for which a pool is stalled.
const (
	ReasonWrongNamespace   = "WrongNamespace"
	ReasonInvalidSpec      = "InvalidSpec"
	ReasonUnsupportedField = "UnsupportedField"
	ReasonNoSource         = "NothingToInherit"
	ReasonUnknownZone      = "UnknownZone"
	ReasonNameCollision    = "NameCollision"
	ReasonCannotAdopt      = "CannotAdopt"
	ReasonUnreadableRecord = "UnreadableRecord"
	ReasonCannotRelease    = "CannotRelease"
	ReasonMachineFailed    = "MachineFailed"
	ReasonNoBootImage      = "NoBootImage"
	ReasonNoAutoscaler     = "NoClusterAutoscaler"
	ReasonRefused          = "WriteRefused"
)

// Reasons for which a pool is reconciling. Those of a capacity.Obstacle appear as well.
const (
	ReasonUpdating              = "Updating"
	ReasonWaitingForMachineAPI  = "WaitingForMachineAPI"
	ReasonWaitingForNodes       = "WaitingForNodes"
	ReasonWaitingForReplacement = "WaitingForReplacement"
	ReasonDraining              = "Draining"
	ReasonPaused                = "Paused"
)

// UnderWay reports whether a reason is a normal stage of a change, rather than an obstacle.
func UnderWay(reason string) bool {
	switch reason {
	case ReasonUpdating, ReasonWaitingForMachineAPI, ReasonWaitingForNodes, ReasonWaitingForReplacement, ReasonDraining:
		return true
	}
	return false
}

// Reasons of a pool at rest.
const (
	ReasonReady    = "Ready"
	ReasonUpToDate = "UpToDate"
	ReasonOutdated = "MachinesOutdated"
)

// Reasons of steps, which become events.
const (
	ReasonSetCreated      = "MachineSetCreated"
	ReasonSetAdopted      = "MachineSetAdopted"
	ReasonSetUpdated      = "MachineSetUpdated"
	ReasonSetDeleted      = "MachineSetDeleted"
	ReasonScaled          = "Scaled"
	ReasonMachineReleased = "MachineReleased"
	ReasonMachineReturned = "MachineReturned"
	ReasonMachineDeleted  = "MachineDeleted"
	ReasonNodesKept       = "NodesKept"
)
