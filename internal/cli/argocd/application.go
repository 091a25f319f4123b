// Package argocd works out an Argo CD Application that stays Synced on a set of
// manifests, although daytwo, autoscalers and the Machine Config Operator all
// write to the MachineSets and pools among them.
package argocd

import (
	"fmt"
	"slices"

	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

const (
	compareOptions = "argocd.argoproj.io/compare-options"
	// serverSideDiff compares the whole result of a dry run, as oc diff does.
	serverSideDiff = "ServerSideDiff=true,IncludeMutationWebhook=true"
	respectIgnored = "RespectIgnoreDifferences=true"
	// generationPointer must be ignored whenever the server-side diff ignores another field. The dry run still sends
	// Git's value, which raises the generation, and no sync could remove that difference.
	generationPointer = "/metadata/generation"
)

// Application is the part of an argoproj.io/v1alpha1 Application that is written here.
type Application struct {
	APIVersion string   `json:"apiVersion"`
	Kind       string   `json:"kind"`
	Metadata   Metadata `json:"metadata"`
	Spec       Spec     `json:"spec"`
}

// Metadata has no finalizer, so deleting the Application deletes no MachineSet.
type Metadata struct {
	Name        string            `json:"name"`
	Namespace   string            `json:"namespace"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

// Spec is an Application's spec.
type Spec struct {
	Project           string      `json:"project"`
	Source            Source      `json:"source"`
	Destination       Destination `json:"destination"`
	SyncPolicy        SyncPolicy  `json:"syncPolicy"`
	IgnoreDifferences []Ignored   `json:"ignoreDifferences,omitempty"`
}

// Source is where the manifests are in Git.
type Source struct {
	RepoURL        string `json:"repoURL"`
	TargetRevision string `json:"targetRevision"`
	Path           string `json:"path"`
	// Directory is nil for a kustomization.
	Directory *Directory `json:"directory,omitempty"`
}

// Directory says which plain files under the path are read.
type Directory struct {
	Recurse bool   `json:"recurse,omitempty"`
	Include string `json:"include,omitempty"`
}

// Destination is the cluster, and the namespace of objects that name none.
type Destination struct {
	Server    string `json:"server"`
	Namespace string `json:"namespace,omitempty"`
}

// SyncPolicy says when and how to apply.
type SyncPolicy struct {
	Automated   Automated `json:"automated"`
	SyncOptions []string  `json:"syncOptions"`
}

// Automated is the policy for automatic syncs.
type Automated struct {
	Prune    bool `json:"prune"`
	SelfHeal bool `json:"selfHeal"`
}

// Ignored names the fields of one object that do not count as drift.
type Ignored struct {
	Group        string   `json:"group"`
	Kind         string   `json:"kind"`
	Namespace    string   `json:"namespace,omitempty"`
	Name         string   `json:"name"`
	JSONPointers []string `json:"jsonPointers"`
}

// Input is what an Application is made from.
type Input struct {
	Name, Namespace, Project string
	Source                   Source
	Objects                  []object.Manifest

	// LocalDiff asks for ignoreDifferences in the place of the server-side diff.
	LocalDiff bool
	// GitOwnsImages says that the Machine Config Operator updates no boot image.
	GitOwnsImages bool
	// Autoscaled names sets that are known to have an autoscaler, besides those that have one in Objects.
	Autoscaled []string
	// ClusterRead is set if Autoscaled includes every MachineSet that the cluster autoscales.
	ClusterRead bool
	// Guarded names MachineConfigPools that a RolloutPolicy outside Objects names.
	Guarded []string
}

// Make returns the Application, and what its user should know about it.
func Make(in Input) (Application, []string, error) {
	sets, err := readSets(in)
	if err != nil {
		return Application{}, nil, err
	}
	risks, err := checkSyncOptions(in.Objects)
	if err != nil {
		return Application{}, nil, err
	}
	app := Application{
		APIVersion: "argoproj.io/v1alpha1", Kind: "Application",
		Metadata: Metadata{Name: in.Name, Namespace: in.Namespace},
		Spec: Spec{
			Project: in.Project, Source: in.Source,
			Destination: Destination{Server: "https://kubernetes.default.svc"},
			SyncPolicy: SyncPolicy{
				Automated: Automated{SelfHeal: true}, SyncOptions: []string{"ServerSideApply=true"},
			},
		},
	}
	if !in.LocalDiff {
		app.Metadata.Annotations = map[string]string{compareOptions: serverSideDiff}
	}
	if slices.ContainsFunc(in.Objects, func(o object.Manifest) bool {
		return ownsNodes(o) && o.GetNamespace() == ""
	}) {
		app.Spec.Destination.Namespace = cluster.MachineNamespace
	}

	// The option is all or nothing: one field that needs it turns it on for every ignored one.
	respected := slices.ContainsFunc(sets, func(s *set) bool { return len(s.externallyOwned) > 0 })
	if respected {
		app.Spec.SyncPolicy.SyncOptions = append(app.Spec.SyncPolicy.SyncOptions, respectIgnored)
	}
	var notes []string
	for _, s := range sets {
		pointers, staysSynced := s.ignore(respected)
		if len(pointers) > 0 && !in.LocalDiff {
			pointers = append([]string{generationPointer}, pointers...)
		}
		if len(pointers) > 0 {
			app.Spec.IgnoreDifferences = append(app.Spec.IgnoreDifferences, Ignored{
				Group: s.GroupVersionKind().Group, Kind: s.GetKind(), Namespace: s.GetNamespace(), Name: s.GetName(),
				JSONPointers: pointers,
			})
		}
		// Self-healing would repeat for ever a sync that cannot close the difference.
		app.Spec.SyncPolicy.Automated.SelfHeal = app.Spec.SyncPolicy.Automated.SelfHeal && staysSynced
		notes = append(notes, s.notes...)
	}
	pools, poolNotes, err := guardedPools(in)
	app.Spec.IgnoreDifferences = append(app.Spec.IgnoreDifferences, pools...)
	return app, slices.Concat(notes, poolNotes, risks), err
}

func isSet(obj object.Manifest) bool {
	return obj.GroupVersionKind().GroupKind().String() == "MachineSet.machine.openshift.io"
}

func ownsNodes(obj object.Manifest) bool {
	return isSet(obj) || obj.GroupVersionKind().GroupKind().String() == "WorkerPool.daytwo.dev"
}

func tokenOf(set object.Manifest) (string, error) {
	token, named := set.GetAnnotations()[machineapi.TokenNameAnnotation]
	if !named {
		return machineapi.DefaultToken, nil
	}
	if token == "" {
		return "", fmt.Errorf("%s: %s: the annotation %s is empty; name a token, or remove it", set.Source(), set,
			machineapi.TokenNameAnnotation)
	}
	return token, nil
}
