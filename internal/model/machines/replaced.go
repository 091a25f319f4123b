package machines

import (
	"slices"
	"strings"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/capacity"
	"github.com/daytwo-dev/daytwo/internal/object"
)

// SyncOptions are those of Argo CD's annotation on an object.
type SyncOptions []string

// SyncOptionsOf joins the options of an object's versions, any of which may be nil. Argo CD obeys those of the
// stored object as well as the file's.
func SyncOptionsOf(versions ...*unstructured.Unstructured) (options SyncOptions) {
	for _, obj := range versions {
		if obj != nil {
			list := obj.GetAnnotations()["argocd.argoproj.io/sync-options"]
			options = append(options, strings.Fields(strings.ReplaceAll(list, ",", " "))...)
		}
	}
	return options
}

// Replace reports whether a sync replaces the whole object, so that fields missing from the file are reset.
func (o SyncOptions) Replace() bool { return slices.Contains(o, "Replace=true") }

// Force reports whether a sync may delete the object. Along with Replace, every sync does.
func (o SyncOptions) Force() bool { return slices.Contains(o, "Force=true") }

var setReplaced = model.Harm{Code: "SetReplaced", Action: model.Delete, Phrase: "Machines may be deleted"}

// checkSyncOptions warns of options that make Argo CD delete a set's Machines, even if the set does not change.
func (s *setChanges) checkSyncOptions(e model.Edit, old *machinev1.MachineSet) {
	if e.File == nil {
		return
	}
	switch options := SyncOptionsOf(e.File, e.Live); {
	case options.Replace() && options.Force():
		s.Disrupt(setReplaced, e.Source,
			"%s has the sync options Force=true and Replace=true, so each sync by Argo CD "+
				"deletes it with all its Machines; remove them from the set on the cluster, and from the file", e)
	case options.Replace() && old != nil && capacity.Replicas(old) > 1 && !object.Has(e.File.Object, replicasPath...):
		s.Disrupt(setReplaced, e.Source,
			"%s has the sync option Replace=true and lists no replicas, so a sync by Argo CD "+
				"resets it from %d to 1; remove the option from the set on the cluster, and from the file",
			e, capacity.Replicas(old))
	}
}
