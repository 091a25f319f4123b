// Package evidence holds what explains a cluster's state and no decision reads: who wrote what and when, what
// controllers have reported, and the configs that nodes ran before. Its texts are masked as they are collected.
package evidence

import (
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
)

// Evidence goes with a cluster.State that was read at the same time.
type Evidence struct {
	// Rendered holds the newest rendered configs that no pool or node names any more.
	Rendered []mcfgv1.MachineConfig `json:"rendered,omitempty"`
	// Older has, by pool, the creation time of the newest rendered config that was left out of Rendered.
	Older map[string]time.Time `json:"older,omitempty"`
	// Writes holds, by object.Key, the latest write of each field manager.
	Writes map[string][]Write `json:"writes,omitempty"`
	// Reports holds, by ReportKey, the first line of conditions' messages.
	Reports map[string]string `json:"reports,omitempty"`
	// Pods has, by object.Key, the pods that are not Ready or are being deleted.
	Pods       map[string]Pod `json:"pods,omitempty"`
	Events     []Event        `json:"events,omitempty"`
	Deliveries []Delivery     `json:"deliveries,omitempty"`
	// Requests are the kubelets' certificate requests that nobody has approved or denied.
	Requests []Request `json:"requests,omitempty"`
	// Unread names the reads that were refused, such as "list events".
	Unread []string `json:"unread,omitempty"`
	// Failed names the reads that the API server could not serve.
	Failed []string `json:"failed,omitempty"`
}

// New returns an empty Evidence with its maps initialized.
func New() *Evidence {
	return &Evidence{
		Older: map[string]time.Time{}, Writes: map[string][]Write{}, Reports: map[string]string{},
		Pods: map[string]Pod{},
	}
}

// ReportKey identifies a condition of an object that has no namespace.
func ReportKey(kind, name, condition string) string { return kind + "/" + name + "/" + condition }

// DrainFailure is the pseudo-condition in a Node's ReportKey for the MCO's last message about a failing drain.
const DrainFailure = "Drained"

// Pod says why a pod is not Ready, or not gone.
type Pod struct {
	// Since is when it stopped being Ready, or was created if it never was.
	Since time.Time `json:"since,omitzero"`
	// Unscheduled is the scheduler's message.
	Unscheduled string `json:"unscheduled,omitempty"`
	// Waiting is the reason for which a container does not run, such as CrashLoopBackOff.
	Waiting    string   `json:"waiting,omitempty"`
	Finalizers []string `json:"finalizers,omitempty"`
}

// The reasons of an Event.
const (
	// EventTargeted and EventCompleted are about a pool, and the rest about a node.
	EventTargeted  = "SetDesiredConfig"
	EventCompleted = "Completed"
	EventCordon    = "Cordon"
	EventReboot    = "Reboot"
	EventDone      = "NodeDone"
	// EventBooted comes from the kubelet, after any reboot.
	EventBooted = "Rebooted"
)

// Event is one step of a rollout.
type Event struct {
	Reason string `json:"reason"`
	// Name is the pool's or the node's.
	Name string    `json:"name"`
	Time time.Time `json:"time"`
	// Config is the rendered config that its message names, if any.
	Config string `json:"config,omitempty"`
}

// Request is a CertificateSigningRequest.
type Request struct {
	Name string `json:"name"`
	Node string `json:"node"`
}
