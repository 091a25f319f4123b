package plan

import (
	"slices"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// DeletesOthers reports whether deleting an object deletes others with it.
func DeletesOthers(id object.ID) bool { return isNamespace(id) || isDefinition(id) }

func isNamespace(id object.ID) bool {
	return id.Group == "" && id.Kind == "Namespace" || id.Group == "project.openshift.io" && id.Kind == "Project"
}

func isDefinition(id object.ID) bool {
	return id.Group == "apiextensions.k8s.io" && id.Kind == "CustomResourceDefinition"
}

// containerOf returns a key for a namespace or a CRD, or "". A project has the same key as its namespace.
func containerOf(obj object.Manifest) string {
	switch id := object.IDOf(obj.Unstructured); {
	case id.Name == "":
	case isNamespace(id):
		return "namespace " + id.Name
	case isDefinition(id):
		return "kind " + id.Name
	}
	return ""
}

// deletedContainers returns the namespaces and CRDs that the change deletes, by containerOf.
func (c fileReader) deletedContainers() map[string]object.Manifest {
	deleted := map[string]object.Manifest{}
	for _, obj := range c.in.Base {
		if name := containerOf(obj); name != "" && obj.Compliance == "" {
			deleted[name] = obj
		}
	}
	for _, obj := range c.in.Objects {
		delete(deleted, containerOf(obj))
	}
	for _, obj := range c.in.Objects {
		if name := containerOf(obj); name != "" && obj.Compliance == object.MustNotHave {
			deleted[name] = obj
		}
	}
	return deleted
}

// cascade deletes the modelled objects that are deleted along with a namespace or a CRD.
func (c fileReader) cascade() {
	deleted := c.deletedContainers()
	if len(deleted) == 0 {
		return
	}
	var writes []model.Write
	deletedWith := func(kind *modelledKind, namespace string) (object.Manifest, bool) {
		if obj, ok := deleted["kind "+kind.CRDName()]; ok {
			return obj, true
		}
		obj, ok := deleted["namespace "+namespace]
		return obj, ok
	}
	for _, id := range c.modelledObjects() {
		if obj, goes := deletedWith(kindOf(id), id.Namespace); goes {
			writes = append(writes, model.Write{
				Cause: model.Edit{ID: obj.ID(), Source: obj.Source()}, Object: stubOf(id), Delete: true,
			})
		}
	}
	c.write(writes, models)
	for _, read := range c.Before.Unread {
		for name, obj := range deleted {
			if mayContain(name, read.Kind) {
				c.MarkUnknown(obj.Source(),
					"%s is deleted, and whether it holds objects that act on nodes is not known: %s", obj, read.Why())
			}
		}
	}
}

// operatorNamespaces holds the usual namespaces of the operators whose removal changes nothing on nodes. Each maps to
// the API group of the objects in it whose deletion may.
var operatorNamespaces = map[string]string{
	"openshift-sriov-network-operator": "sriovnetwork.openshift.io", "openshift-nmstate": "nmstate.io",
}

// knowsContents reports whether cascade sees every object that affects nodes and is deleted with a namespace or a CRD.
// The base cannot replace the cluster here, as objects that were never in the files are deleted too.
func (c fileReader) knowsContents(obj object.Manifest) bool {
	id, held := obj.ID(), Kinds()
	group, usual := operatorNamespaces[id.Name]
	switch {
	case isNamespace(id) && usual:
		held = slices.DeleteFunc(held, func(k cluster.Kind) bool {
			return k.GVK.Group != group || !k.Namespaced || k.Context
		})
	case isDefinition(id):
		held = slices.DeleteFunc(held, func(k cluster.Kind) bool {
			return k.CRDName() != id.Name || k.Place != cluster.InObjects || k.Context
		})
		if len(held) == 0 {
			return false
		}
	default:
		return false
	}
	return len(held) == 0 || !c.Assumed && c.Before.WasRead(held...)
}

// mayContain reports whether a namespace or CRD, given as by containerOf, can contain objects of an unread kind.
func mayContain(container, readName string) bool {
	return slices.ContainsFunc(Kinds(), func(kind cluster.Kind) bool {
		anywhere := kind.Namespaced && kind.Namespace == "" && kind.Place == cluster.InObjects &&
			strings.HasPrefix(container, "namespace ")
		return kind.ReadName() == readName && !kind.Context && (anywhere || container == "kind "+kind.CRDName())
	})
}

// modelledObjects lists the modelled objects that exist after the change. It leaves out the MCO's own inputs: OpenShift
// cannot run without their namespaces and CRDs, so deleting those is never judged by their contents alone.
func (c fileReader) modelledObjects() (ids []object.ID) {
	for i := range c.After.Objects {
		ids = append(ids, identify(&c.After.Objects[i]))
	}
	for _, kind := range []cluster.Kind{cluster.WorkerPools, cluster.MachineSets, cluster.MachineAutoscalers} {
		for name := range stores[kind.GVK].all(c.After) {
			ids = append(ids, kind.ID("", name))
		}
	}
	slices.SortFunc(ids, object.ID.Compare)
	return slices.DeleteFunc(ids, func(id object.ID) bool { return kindOf(id) == nil })
}
