package plan

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// fileReader is the first stage of a change, which turns the files into edits for the models.
type fileReader struct{ *change }

// readFiles classifies the objects as harmless, unknown or modelled, and applies the modelled ones to a copy of the
// cluster.
func (c fileReader) readFiles() {
	files, base := c.index(c.in.Objects), c.index(c.in.Base)
	// An object that was not harmless in the base but is now counts as changed, not as deleted.
	for _, obj := range c.in.Objects {
		if id := identify(obj.Unstructured); obj.Compliance == "" && base.present(id) != nil &&
			files.objects[id].Unstructured == nil {
			files.objects[id] = obj
		}
	}
	c.checkSizes(files.objects)
	c.checkSizes(base.objects)
	if c.Assumed {
		c.assumeCluster(base)
	} else {
		c.restoreSecrets(files.objects, base.objects)
		c.restoreUpstream(base)
		c.restampIgnition()
		c.assumeUnreadObjects(base)
	}
	c.inferNamespaces(files, base)
	c.applyFiles(files, base)
	c.cascade()
}

// fileIndex holds the objects of the files or of the base that can affect nodes.
type fileIndex struct {
	objects map[object.ID]object.Manifest
	// policyParts holds the parts of each object that ACM policies deliver.
	policyParts map[object.ID]policyParts
}

// present returns an object, unless it is absent or a policy forbids it.
func (f fileIndex) present(id object.ID) *unstructured.Unstructured {
	if f.objects[id].Compliance == object.MustNotHave {
		return nil
	}
	return f.objects[id].Unstructured
}

func (c fileReader) index(objects []object.Manifest) fileIndex {
	index, asked := map[object.ID]object.Manifest{}, map[object.ID]policyParts{}
	for _, obj := range objects {
		if c.harmless(obj.Unstructured) || obj.OnlyChecks() {
			continue
		}
		id := identify(obj.Unstructured)
		if obj.Compliance != "" {
			asked[id] = append(asked[id], obj)
			continue
		}
		if obj.GetName() == "" {
			if Modelled(obj.Unstructured) {
				c.fault(obj.Source(), "%s has no metadata.name", obj.GetKind())
				continue
			}
			// Only its contents can match it with the base. They came from JSON, so they encode.
			contents, _ := obj.MarshalJSON()
			id.Name = fmt.Sprintf("@%x", sha256.Sum256(contents))
		}
		// With Complete, repeats of an object are successive steps of one run, and the last one wins.
		if other, repeated := index[id]; repeated && !c.Complete {
			if other.Source() > obj.Source() {
				other, obj = obj, other
			}
			if Modelled(obj.Unstructured) && !object.SameSettings(obj.Unstructured, other.Unstructured) {
				c.fault(obj.Source(),
					"%s is also in %s, with other contents; keep one, or plan each cluster's directory on its own", obj,
					other.Source())
			} else if !object.SameSettings(obj.Unstructured, other.Unstructured) {
				c.MarkUnknown(obj.Source(), "%s is also in %s, with other contents", obj, other.Source())
			}
			obj = other
		}
		index[id] = obj
	}
	for id, parts := range asked {
		// Policies are enforced on top of what another tool applies.
		if applied, ok := index[id]; ok {
			applied.Compliance = object.MustHave
			parts = append(parts, applied)
		}
		asked[id] = parts.sorted()
		index[id] = asked[id].whole()
	}
	return fileIndex{index, asked}
}

func (c *change) harmless(obj *unstructured.Unstructured) bool {
	return HarmlessWith(c.in.Harmless, obj)
}

// checkSizes refuses a gzip bomb among the MachineConfigs.
func (c fileReader) checkSizes(objects map[object.ID]object.Manifest) {
	var configs []mcfgv1.MachineConfig
	for _, id := range slices.SortedFunc(maps.Keys(objects), object.ID.Compare) {
		var config mcfgv1.MachineConfig
		if !cluster.MachineConfigs.Includes(id) {
			continue
		}
		// A config that does not decode is reported when it is applied.
		if _, err := objects[id].Into(&config); err == nil {
			configs = append(configs, config)
		}
	}
	if invalid, ok := errors.AsType[*mco.InvalidError](c.Renderer.CheckContents(configs)); ok {
		c.fault(objects[cluster.MachineConfigs.ID("", invalid.Config)].Source(), "%v", invalid)
	}
}

// assumeUnreadObjects assumes that the cluster has the base's objects, for other operators' kinds that were not read.
func (c fileReader) assumeUnreadObjects(base fileIndex) {
	state, live := *c.Before, newLiveObjects(c.Before)
	state.Objects = slices.Clip(state.Objects)
	for _, id := range slices.SortedFunc(maps.Keys(base.objects), object.ID.Compare) {
		kind, obj := kindOf(id), base.present(id)
		if kind != nil && kind.Place == cluster.InObjects && !state.WasRead(kind.Kind) && obj != nil &&
			live.untyped[id] == nil {
			state.Objects = append(state.Objects, *obj)
		}
	}
	c.Before = &state
}

func (c fileReader) applyFiles(files, base fileIndex) {
	ids := slices.AppendSeq(slices.Collect(maps.Keys(files.objects)), maps.Keys(base.objects))
	slices.SortFunc(ids, object.ID.Compare)
	live := newLiveObjects(c.Before)
	var edits []edit
	for _, id := range slices.Compact(ids) {
		e := edit{Edit: model.Edit{ID: id, File: files.present(id), Base: base.present(id)}, kind: kindOf(id)}
		e.policyParts, e.basePolicyParts, e.managers =
			files.policyParts[id], base.policyParts[id], files.objects[id].Managers
		if e.File == nil && e.Base == nil && e.policyParts == nil {
			continue
		}
		obj, inFiles := files.objects[id]
		if !inFiles {
			obj = base.objects[id]
		}
		e.Source = obj.Source()
		c.checkConflictingPolicies(e)
		if e.kind == nil {
			c.unmodelled(obj, e)
			continue
		}
		var err error
		e.Place = e.kind.Place
		if e.Live, err = live.get(e); err != nil {
			c.fault(e.Source, "%s on the cluster: %v", e, err)
		}
		if obj.Compliance == object.MustNotHave && !c.forbid(&e, obj) {
			continue
		}
		e.keepIgnoredFields(files.objects[id].Ignored)
		c.apply(&e, c.Before.Applied[object.Key(e.kind.ReadName(), e.Namespace, e.Name)])
		if c.admit(&e) {
			c.count(e)
			edits = append(edits, e)
		}
	}
	c.After = c.Before
	c.record(edits)
	c.applyBudgets()
	for _, obj := range c.in.Objects {
		if c.harmless(obj.Unstructured) || obj.OnlyChecks() {
			c.objects.Harmless++
		}
	}
}

// record adds admitted edits to the change. Each replaces any earlier edit of the same object.
func (c *change) record(edits []edit) {
	c.After = withEdits(c.After, edits)
	all := map[object.ID]model.Edit{}
	for _, e := range c.Edits {
		all[e.ID] = e
	}
	for _, e := range edits {
		all[e.ID] = e.Edit
	}
	c.Edits = slices.SortedFunc(maps.Values(all), func(a, b model.Edit) int { return a.Compare(b.ID) })
}

func (c fileReader) count(e edit) {
	switch {
	case !e.Changes():
		c.objects.Unchanged++
		return
	case e.After == nil:
		c.objects.Deleted++
	default:
		c.objects.Changed++
	}
	// MachineSets are exempt, as their tokens always make them differ from the live object.
	if e.Namespace != cluster.MachineNamespace && e.File != nil && object.SameSettings(e.File, e.Base) &&
		c.Before.WasRead(e.kind.Kind) && !isRendered(e.ID) {
		how := "the cluster's differs"
		if e.Live == nil {
			how = "the cluster lacks it"
		}
		c.Warn("BaseDiffers", e.Source, "%s is the same as in the base, but %s, so applying it counts as a change", e,
			how)
	}
}
