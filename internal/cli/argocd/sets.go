package argocd

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/internal/model/handover"
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
	"github.com/daytwo-dev/daytwo/internal/model/machines"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

const (
	specPointer  = "/spec/template/spec/providerSpec/value"
	disksPointer = specPointer + "/disks"
	// managedGCPImages is the prefix of the images that the Machine Config Operator replaces.
	managedGCPImages = "projects/rhcos-cloud/global/images"
)

// set is a MachineSet from a file, with the fields in which the live object will differ from it.
type set struct {
	object.Manifest
	// externallyOwned fields are set by another controller, so a sync must not overwrite them. diffOnly fields only
	// need to be ignored in the diff.
	externallyOwned, diffOnly []field
	notes                     []string
}

func (s *set) note(format string, args ...any) {
	s.notes = append(s.notes, fmt.Sprintf("%s: MachineSet %s: ", s.Source(), s.GetName())+fmt.Sprintf(format, args...))
}

func readSets(in Input) ([]*set, error) {
	autoscaled := map[string]bool{}
	for _, name := range in.Autoscaled {
		autoscaled[name] = true
	}
	var sets []*set
	for _, obj := range in.Objects {
		if isSet(obj) {
			sets = append(sets, &set{Manifest: obj})
		} else if obj.GroupVersionKind().GroupKind().String() == "MachineAutoscaler.autoscaling.openshift.io" {
			target := object.StringAt(obj.Object, "spec", "scaleTargetRef", "name")
			autoscaled[target] = true
		}
	}
	slices.SortStableFunc(sets, func(a, b *set) int { return cmp.Compare(a.GetName(), b.GetName()) })
	for i, s := range sets {
		switch {
		case s.GetName() == "":
			return nil, fmt.Errorf("%s: a MachineSet has no metadata.name", s.Source())
		case i > 0 && sets[i-1].GetName() == s.GetName():
			return nil, fmt.Errorf("%s: %s is also in %s; give one cluster's directory", s.Source(), s.ID(),
				sets[i-1].Source())
		}
		s.findReplicas(autoscaled[s.GetName()], in.ClusterRead)
		if !in.GitOwnsImages {
			s.findImage()
		}
		if in.LocalDiff {
			if err := s.findRewrites(!in.GitOwnsImages); err != nil {
				return nil, err
			}
		}
	}
	return sets, nil
}

func (s *set) findReplicas(autoscaled, clusterRead bool) {
	replicas, listed, _ := unstructured.NestedInt64(s.Object, "spec", "replicas")
	switch {
	case !listed:
		return
	case autoscaled:
		s.note("replicas is left to its autoscaler; the count in Git is used only to create the set")
	case s.GetAnnotations()[handover.InstallerSetAnnotation] == "true":
		s.note("replicas is left to the handover")
	case replicas == 0 && !clusterRead:
		// If the set is in fact autoscaled, applying 0 would delete its nodes at every sync.
		s.note("replicas is 0, so it is taken to be left to an autoscaler; run this again after giving the set a count")
	default:
		return
	}
	s.externallyOwned = append(s.externallyOwned, field{pointer: "/spec/replicas"})
}

// findImage ignores the boot image if the Machine Config Operator manages it in the newest release, because the cluster
// can be upgraded to that release without a change to the Application.
func (s *set) findImage() {
	spec := machineapi.ProviderSpecOf(s.Unstructured)
	name, image := spec.Image()
	system := object.StringAt(s.Object, "spec", "template", "metadata", "labels",
		"machine.openshift.io/os-id")
	switch {
	case image == "" || image == machineapi.BootImageToken || system == "Windows":
	case spec.Kind() != machineapi.GCPKind:
		s.externallyOwned = append(s.externallyOwned,
			field{pointer: specPointer + "/" + strings.ReplaceAll(name, ".", "/")})
		s.note("%s is left to the Machine Config Operator, so a change to it in Git is not applied; "+
			"--git-owns-images turns that off", name)
	case strings.HasPrefix(image, managedGCPImages):
		s.diffOnly = append(s.diffOnly,
			differences(specPointer, map[string]any(spec), map[string]any(spec.WithoutImage()))...)
		s.note("a sync puts the boot image in Git back over the Machine Config Operator's, "+
			"which degrades after three reverts; opt in and write %s as the image", machineapi.BootImageToken)
	}
}

// findRewrites ignores the fields that admission webhooks rewrite, which a local diff cannot predict.
func (s *set) findRewrites(managed bool) error {
	if machineapi.OptedIn(s) {
		token, err := tokenOf(s.Manifest)
		if err != nil {
			return err
		}
		for pointer, path := range map[string][]string{"/metadata/labels": {"metadata", "labels"}, "/spec": {"spec"}} {
			written, _, _ := unstructured.NestedFieldNoCopy(s.Object, path...)
			stored := machineapi.Replace(machineapi.Replace(written, token, "\x00"), machineapi.BootImageToken, "\x00")
			s.diffOnly = append(s.diffOnly, differences(pointer, written, stored)...)
		}
	}
	spec := machineapi.ProviderSpecOf(s.Unstructured)
	if kind := spec.Kind(); managed && machineapi.OptedIn(s) && spec.UserData() == machineapi.WorkerUserData &&
		(kind == machineapi.AWSKind || kind == machineapi.GCPKind) {
		// An older Machine Config Operator switches the set to another user data Secret, and the webhook keeps that.
		s.diffOnly = append(s.diffOnly, field{pointer: specPointer + "/userDataSecret/name"})
	}
	stored, err := reencoded(spec)
	if err != nil {
		return fmt.Errorf("%s: %s: the cluster will refuse its provider spec: %w", s.Source(), s.ID(), err)
	}
	s.diffOnly = append(s.diffOnly, differences(specPointer, map[string]any(spec), stored)...)
	return nil
}

// ignore returns the pointers to ignore, and whether they cover every
// difference. When ignored fields are respected, one inside a list freezes the
// whole list; that is never done to disks, where it would swallow a new size.
func (s *set) ignore(respected bool) (pointers []string, staysSynced bool) {
	frozen := map[string]bool{}
	staysSynced = true
	for _, f := range slices.Concat(s.externallyOwned, s.diffOnly) {
		if respected && f.list == disksPointer {
			staysSynced = false
			continue
		}
		if respected && f.list != "" {
			frozen[strings.TrimPrefix(f.list, specPointer+"/")] = true
		}
		pointers = append(pointers, f.pointer)
	}
	if !staysSynced {
		s.note("it can show as OutOfSync, so selfHeal is off: with %s, which other fields need, "+
			"ignoring part of disks would freeze all of it. "+
			"Use the server-side diff with %s as the image", respectIgnored, machineapi.BootImageToken)
	}
	if len(frozen) > 0 {
		s.note("no edit in Git will reach these lists, as %s freezes a list with an ignored part: %s. "+
			"The server-side diff has no such limit",
			respectIgnored, strings.Join(slices.Sorted(maps.Keys(frozen)), ", "))
	}
	slices.Sort(pointers)
	return slices.Compact(pointers), staysSynced
}

// checkSyncOptions returns notes on how Argo CD could still delete nodes, and rejects the sync options that are certain
// to do harm.
func checkSyncOptions(objects []object.Manifest) (notes []string, err error) {
	prunable := 0
	for _, obj := range objects {
		if !ownsNodes(obj) && !cluster.MachineConfigPools.Includes(object.IDOf(obj.Unstructured)) && !isPolicy(obj) {
			continue
		}
		const remedy = "remove the option from the file, and from the object on the cluster"
		options := machines.SyncOptionsOf(obj.Unstructured)
		switch {
		case options.Force() && options.Replace():
			return nil,
				fmt.Errorf(
					"%s: %s has the sync option Force=true beside Replace=true, so each sync would delete it; %s",
					obj.Source(), obj, remedy)
		case options.Replace() && isSet(obj) && !object.Has(obj.Object, "spec", "replicas"):
			return nil, fmt.Errorf("%s: %s lists no replicas, so under Replace=true each sync would scale it to 1; %s",
				obj.Source(), obj, remedy)
		case options.Force():
			return nil, fmt.Errorf("%s: %s has the sync option Force=true, which server-side apply refuses, "+
				"so each sync would fail; %s", obj.Source(), obj, remedy)
		}
		if isSet(obj) && !slices.Contains(options, "Prune=false") && !slices.Contains(options, "Prune=confirm") {
			prunable++
		}
	}
	if prunable > 0 {
		notes = append(notes, "a manual sync can still prune a MachineSet, and its nodes with it; "+
			"annotate each argocd.argoproj.io/sync-options: Prune=false,Delete=false")
	}
	return notes, nil
}
