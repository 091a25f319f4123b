package machineapi

import (
	"encoding/json"
	"errors"
	"fmt"

	machinev1beta1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// The ConfigMap in which each release names its boot images.
const (
	BootImagesNamespace = "openshift-machine-config-operator"
	BootImagesName      = "coreos-bootimages"
)

// OSStreamLabel picks one of the release's operating systems for a set.
const OSStreamLabel = "machineconfiguration.openshift.io/osstream"

// stream is the part of CoreOS's stream metadata that names cloud images.
type stream struct {
	Architectures map[string]struct {
		Images struct {
			AWS struct {
				Regions map[string]struct {
					Image string `json:"image"`
				} `json:"regions"`
			} `json:"aws"`
			GCP struct {
				Project string `json:"project"`
				Name    string `json:"name"`
			} `json:"gcp"`
		} `json:"images"`
		Extensions struct {
			Marketplace struct {
				Azure struct {
					Free struct {
						Gen2 machinev1beta1.Image `json:"hyperVGen2"`
					} `json:"no-purchase-plan"`
				} `json:"azure"`
			} `json:"marketplace"`
		} `json:"rhel-coreos-extensions"`
	} `json:"architectures"`
}

// keepsLiveImage reports whether the boot image token resolves to the stored set's image. It does unless that set has
// no image, or the image would not boot on the new instance type.
func keepsLiveImage(spec, stored ProviderSpec) bool {
	_, image := stored.Image()
	return image != "" && image != BootImageToken && spec.architecture() == stored.architecture()
}

// ReadsBootImages tells whether Resolve will look at the state's BootImages,
// MachineConfiguration and ClusterVersion. stored is nil for a new set.
func ReadsBootImages(set, stored *unstructured.Unstructured) bool {
	spec, old := ProviderSpecOf(set), storedSpec(stored)
	_, image := spec.Image()
	if image == BootImageToken {
		return !keepsLiveImage(spec, old)
	}
	_, oldImage := old.Image()
	return oldImage != "" && image != oldImage
}

func storedSpec(stored *unstructured.Unstructured) ProviderSpec {
	if stored == nil {
		return nil
	}
	return ProviderSpecOf(stored)
}

// resolveBootImage replaces the boot image token in set, in place.
func resolveBootImage(state *cluster.State, set *unstructured.Unstructured, old ProviderSpec) error {
	spec := ProviderSpecOf(set)
	_, image := spec.Image()
	if kind := spec.Kind(); image == BootImageToken && (kind == AWSKind || kind == GCPKind) {
		if keepsLiveImage(spec, old) {
			spec.KeepImage(old)
		} else {
			current, err := clusterImage(state, set)
			if err != nil {
				return fmt.Errorf("cannot replace %s: %w; name an image in its place", BootImageToken, err)
			}
			slot := spec.imageSlot()
			slot.parent[slot.key] = current
			if old != nil && !spec.SameArchitecture(old) {
				NoteArchitecture(set, spec)
			}
		}
	}
	if containsToken(set.Object["spec"], BootImageToken) {
		return fmt.Errorf("%s stands only for the whole of ami.id on AWS, or of the boot disk's image on GCP; "+
			"write the value itself elsewhere", BootImageToken)
	}
	return nil
}

// clusterImage returns the image that the cluster's release has for a set, on AWS or GCP.
func clusterImage(state *cluster.State, set *unstructured.Unstructured) (string, error) {
	return releaseImage(state, ProviderSpecOf(set), set.GetLabels()[OSStreamLabel])
}

func releaseImage(state *cluster.State, spec ProviderSpec, osStream string) (string, error) {
	release, err := releaseStream(state, osStream)
	if err != nil {
		return "", err
	}
	images := release.Architectures[spec.architecture()].Images
	if spec.Kind() == GCPKind {
		if images.GCP.Name == "" {
			return "", fmt.Errorf("this release has no GCP image for %s", spec.architecture())
		}
		return "projects/" + images.GCP.Project + "/global/images/" + images.GCP.Name, nil
	}
	region := spec.text("placement", "region")
	if platform := state.Infrastructure.Status.PlatformStatus; region == "" && platform != nil && platform.AWS != nil {
		region = platform.AWS.Region
	}
	if image := images.AWS.Regions[region].Image; image != "" {
		return image, nil
	}
	return "", fmt.Errorf("this release has no AMI for %s in the region %q", spec.architecture(), region)
}

func releaseStream(state *cluster.State, osStream string) (stream, error) {
	if state.BootImages == nil {
		return stream{}, errors.New("the ConfigMap " + BootImagesNamespace + "/" + BootImagesName + " is missing")
	}
	var release stream
	var err error
	if all, ok := state.BootImages.Data["streams"]; ok && osStream != "" {
		var streams map[string]stream
		err = json.Unmarshal([]byte(all), &streams)
		release = streams[osStream]
	} else {
		err = json.Unmarshal([]byte(state.BootImages.Data["stream"]), &release)
	}
	if err != nil {
		return stream{}, fmt.Errorf("reading the ConfigMap %s: %w", BootImagesName, err)
	}
	return release, nil
}

// imageWarning warns if a write changes an MCO-managed boot image to one that is not the release's.
func imageWarning(state *cluster.State, set *unstructured.Unstructured, old ProviderSpec) []string {
	spec := ProviderSpecOf(set)
	name, image := spec.Image()
	_, oldImage := old.Image()
	if image == "" || oldImage == "" || image == oldImage || oldImage == BootImageToken || !ImageManaged(state, set) {
		return nil
	}
	remedy := "write the live image into the file"
	if kind := spec.Kind(); kind == AWSKind || kind == GCPKind {
		if current, err := clusterImage(state, set); err == nil && current == image {
			return nil
		}
		remedy = "write " + BootImageToken + " in its place to keep the live image"
	}
	return []string{
		fmt.Sprintf("MachineSet %s: %s goes from %s to %s, but the Machine Config Operator manages this image and "+
			"degrades after three reverts; %s",
			set.GetName(), name, oldImage, image, remedy),
	}
}
