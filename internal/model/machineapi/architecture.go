package machineapi

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	machinev1beta1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// armTypes matches AWS's Graviton and Grace families, such as m7g and c6gn, GCP's Arm series,
// and Azure's sizes with a p among their features, such as Standard_D4ps_v5.
var armTypes = regexp.MustCompile(`^((a1|[a-z]+\d+g[a-z]*|p\d+e?-gb\d+)(-flex)?\.|(t2a|c4a|n4a|a4x)-|` +
	`(?i:standard_[a-z]+\d+(-\d+)?[a-z]*p[a-z]*_))`)

// Architecture returns the architecture of the spec's instance type, as in a Node's label, or "" if the spec names no
// instance type.
func (p ProviderSpec) Architecture() string {
	switch name := p.text("instanceType") + p.text("machineType") + p.text("vmSize"); {
	case name == "":
		return ""
	case armTypes.MatchString(name):
		return "arm64"
	}
	return "amd64"
}

// SameArchitecture reports whether both specs' instance types have the same architecture, and so boot the same image.
func (p ProviderSpec) SameArchitecture(other ProviderSpec) bool {
	return p.architecture() == other.architecture()
}

// architecture is Architecture as CoreOS names it.
func (p ProviderSpec) architecture() string {
	if p.Architecture() == "arm64" {
		return "aarch64"
	}
	return "x86_64"
}

// UseReleaseImage gives p, in place, the boot image that the cluster's release has for its instance type.
func (p ProviderSpec) UseReleaseImage(state *cluster.State, osStream string) error {
	slot := p.imageSlot()
	if slot.parent == nil {
		return errors.New("the provider spec has no boot image to replace")
	}
	if p.Kind() != AzureKind {
		image, err := releaseImage(state, p, osStream)
		if err == nil {
			slot.parent[slot.key] = image
		}
		return err
	}
	release, err := releaseStream(state, osStream)
	image := release.Architectures[p.architecture()].Extensions.Marketplace.Azure.Free.Gen2
	switch {
	case err != nil:
		return err
	case p.text("image", "type") == string(machinev1beta1.AzureImageTypeMarketplaceWithPlan):
		return errors.New("the inherited image has a purchase plan, which no image for " + p.architecture() + " has")
	case image.SKU == "":
		return fmt.Errorf("this release has no Azure Marketplace image for %s", p.architecture())
	}
	slot.parent[slot.key] = map[string]any{
		"publisher": image.Publisher, "offer": image.Offer, "sku": image.SKU, "version": image.Version,
		"resourceID": "", "type": string(machinev1beta1.AzureImageTypeMarketplaceNoPlan),
	}
	return nil
}

// NodeLabelsAnnotation on a set lists the labels of its future nodes. The autoscaler uses the architecture in it, and
// so does the MCO to choose a boot image. The provider writes the architecture once, and never corrects it.
const NodeLabelsAnnotation = "capacity.cluster-autoscaler.kubernetes.io/labels"

// NoteArchitecture makes that annotation name the architecture of the spec's instance type.
func NoteArchitecture(set metav1.Object, spec ProviderSpec) {
	const prefix = corev1.LabelArchStable + "="
	annotations, wanted := maps.Clone(set.GetAnnotations()), prefix+spec.Architecture()
	labels := strings.FieldsFunc(annotations[NodeLabelsAnnotation], func(r rune) bool { return r == ',' || r == ' ' })
	if wanted == prefix || slices.Contains(labels, wanted) {
		return
	}
	if annotations == nil {
		annotations = map[string]string{}
	}
	labels = slices.DeleteFunc(labels, func(label string) bool { return strings.HasPrefix(label, prefix) })
	annotations[NodeLabelsAnnotation] = strings.Join(append(labels, wanted), ",")
	set.SetAnnotations(annotations)
}

// singleArchitecture matches the ReleaseAccepted message of a single-architecture payload. Others have "Multi" there.
var singleArchitecture = regexp.MustCompile(`^Payload loaded .* architecture="(amd64|arm64|ppc64le|s390x)"`)

// PayloadArchitecture returns the only architecture that the cluster's release runs on,
// or "" if it runs on several or the cluster does not say.
func PayloadArchitecture(state *cluster.State) string {
	if state.ClusterVersion == nil {
		return ""
	}
	for _, c := range state.ClusterVersion.Status.Conditions {
		if match := singleArchitecture.FindStringSubmatch(c.Message); c.Type == "ReleaseAccepted" && match != nil {
			return match[1]
		}
	}
	return ""
}
