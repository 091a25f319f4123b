package baremetal

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	detached = "baremetalhost.metal3.io/detached"
	paused   = "baremetalhost.metal3.io/paused"
	reboot   = "reboot.metal3.io"
	// removeNode makes the assisted installer reattach a detached host when it is deleted.
	removeNode = "bmac.agent-install.openshift.io/remove-agent-and-node-on-delete"
)

type host struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		contents              `json:",inline"`
		Online                *bool                  `json:"online"`
		ExternallyProvisioned bool                   `json:"externallyProvisioned"`
		ConsumerRef           corev1.ObjectReference `json:"consumerRef"`
		BMC                   struct {
			Address string `json:"address"`
		} `json:"bmc"`
	} `json:"spec"`
	Status struct {
		Provisioning struct {
			contents `json:",inline"`
			State    string `json:"state"`
		} `json:"provisioning"`
	} `json:"status"`
}

// contents is what is written to a host's disk.
type contents struct {
	Image struct {
		URL string `json:"url"`
	} `json:"image"`
	CustomDeploy struct {
		Method string `json:"method"`
	} `json:"customDeploy"`
}

func (h *host) annotated(key string) bool { return metav1.HasAnnotation(h.ObjectMeta, key) }

func (h *host) off() bool { return h.Spec.Online != nil && !*h.Spec.Online }

func (h *host) state() string { return h.Status.Provisioning.State }

// ignored reports whether the operator leaves the host alone.
func (h *host) ignored() bool {
	return h.annotated(detached) || h.annotated(paused) || h.state() == "unmanaged" && h.Spec.BMC.Address == ""
}

// unprovisioned reports whether the host is known to run nothing.
func (h *host) unprovisioned() bool {
	return slices.Contains([]string{
		"available", "ready", "inspecting", "preparing", "deprovisioning", "deleting",
	}, h.state())
}

// powerOffAnnotation returns an annotation that keeps the host powered off for as long as it is set, or "".
func (h *host) powerOffAnnotation() string {
	for _, key := range slices.Sorted(maps.Keys(h.Annotations)) {
		if strings.HasPrefix(key, reboot+"/") {
			return key
		}
	}
	return ""
}

// wipedBy reports whether changing the host's contents to next wipes its disk.
func (h *host) wipedBy(next contents) bool {
	has := cmp.Or(h.Status.Provisioning.contents, h.Spec.contents)
	return has.Image.URL != "" && has.Image != next.Image ||
		has.CustomDeploy.Method != "" && has.CustomDeploy != next.CustomDeploy
}
