package capacity

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// volumesByClaim maps each claim to its volume, or to nil if it is unbound. It omits claims whose volume is not known.
func (c *Cluster) volumesByClaim() map[types.NamespacedName]*corev1.PersistentVolume {
	byName := make(map[string]*corev1.PersistentVolume, len(c.state.Volumes))
	for i := range c.state.Volumes {
		byName[c.state.Volumes[i].Name] = &c.state.Volumes[i]
	}
	volumes := make(map[types.NamespacedName]*corev1.PersistentVolume, len(c.state.Claims))
	for i := range c.state.Claims {
		claim := &c.state.Claims[i]
		if volume := byName[claim.Spec.VolumeName]; volume != nil || claim.Spec.VolumeName == "" {
			volumes[types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}] = volume
		}
	}
	return volumes
}

// volumeRules restrict a pod to the nodes where its claims can be attached. An ephemeral volume is recreated with the
// pod, so it restricts nothing.
func (w *workloads) volumeRules(p *pod) []rule {
	var rules []rule
	for i := range p.Spec.Volumes {
		claim := p.Spec.Volumes[i].PersistentVolumeClaim
		if claim == nil {
			continue
		}
		switch volume, known := w.volumes[types.NamespacedName{Namespace: p.Namespace, Name: claim.ClaimName}]; {
		case !known:
			rules = append(rules, never("no volume found for claim "+claim.ClaimName))
		case volume != nil:
			rules = append(rules, rule{"no access to the volume of claim " + claim.ClaimName, canAttach(volume)})
		}
	}
	return rules
}

func (w *workloads) volumePins(p *pod) (pins []pin) {
	for i := range p.Spec.Volumes {
		if claim := p.Spec.Volumes[i].PersistentVolumeClaim; claim != nil {
			volume := w.volumes[types.NamespacedName{Namespace: p.Namespace, Name: claim.ClaimName}]
			if volume != nil && volume.Spec.NodeAffinity != nil {
				pins = append(pins, pinsOf(volume.Spec.NodeAffinity.Required)...)
			}
		}
	}
	return pins
}

func canAttach(volume *corev1.PersistentVolume) func(*node) bool {
	if affinity := volume.Spec.NodeAffinity; affinity != nil && affinity.Required != nil {
		selector := nodeaffinity.NewLazyErrorNodeSelector(affinity.Required)
		return func(n *node) bool {
			matches, err := selector.Match(n.Node)
			return err == nil && matches
		}
	}
	// Volumes older than node affinity list their zones in a label.
	zones := cmp.Or(volume.Labels[corev1.LabelTopologyZone], volume.Labels[corev1.LabelFailureDomainBetaZone])
	return func(n *node) bool {
		zone := Zone(n.Node)
		return zones == "" || zone == "" || slices.Contains(strings.Split(zones, "__"), zone)
	}
}
