package plan

import (
	"cmp"
	"fmt"
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/daytwo-dev/daytwo/internal/object"
)

// sameUnmodelled reports whether an unmodelled object is unchanged. It compares with the base, as no live one is read.
func (c fileReader) sameUnmodelled(e edit) bool {
	switch {
	case e.policyParts == nil:
		return object.SameSettings(e.File, e.Base)
	case e.policyParts.equal(e.basePolicyParts):
		return true
	case e.File == nil || e.Base == nil || e.policyParts.have(object.MustOnlyHave):
		return false
	}
	e.Live = e.Base
	c.applyPolicies(&e)
	return !e.Changes()
}

// nodeGroups are the API groups that exist to change nodes, and that nobody should be told to declare harmless.
var nodeGroups = []string{
	mcfgv1.GroupName, "machine.openshift.io", "performance.openshift.io", "tuned.openshift.io",
	"sriovnetwork.openshift.io", "nmstate.io",
}

// notModelled returns the message for a kind that daytwo does not model, with how to declare it harmless.
func notModelled(kind schema.GroupKind) string {
	const what = "its effect on nodes is not modelled"
	switch {
	case slices.Contains(nodeGroups, kind.Group):
		return what
	case kind.Group == "" || kind.Group == "config.openshift.io" || kind.Group == "operator.openshift.io":
		// Other kinds of these groups do change nodes.
		return fmt.Sprintf("%s; if it has none, declare %q under harmless in .daytwo.yaml", what, kind)
	}
	return fmt.Sprintf("daytwo does not know this kind of the API group %s; if it leaves nodes alone, "+
		"declare %q or %q under harmless in .daytwo.yaml",
		kind.Group, "*."+kind.Group, kind)
}

func (c fileReader) unmodelled(obj object.Manifest, e edit) {
	kind := obj.GroupVersionKind().GroupKind()
	declared := declaredKinds(c.in.Harmless)
	what := cmp.Or(declared.whyNotHarmless(obj.Unstructured), notModelled(kind))
	if e.Base != nil && declared.harmless(obj.Unstructured) {
		what = "until now, " + declared.whyNotHarmless(e.Base)
	}
	switch {
	case e.File != nil && declared.harmlessToApply(e.File) && (e.Base == nil || declared.harmlessToApply(e.Base)):
		c.objects.Harmless++
		return
	case c.sameUnmodelled(e):
		c.objects.Unchanged++
		return
	case e.File == nil && c.knowsContents(obj):
		// cascade plans the deletion of its contents.
		c.objects.Deleted++
		return
	case e.File == nil && kind.String() == "Patch.redhatcop.redhat.io":
		c.objects.Deleted++
		c.Warn("PatchStays", e.Source, "%s is deleted, but the patch operator undoes nothing: "+
			"what it patched stays as it is; to undo it, patch it back first", obj)
		return
	case obj.GetKind() == object.ButaneKind:
		what = "Butane source is not translated; plan the MachineConfig that butane makes of it"
	case obj.GetKind() == "MachineOSBuild":
		what = "the cluster makes these from a MachineOSConfig, and a build ends in a reboot; plan that instead"
	case kind.Group == "espejote.io" && kind.Kind == "ManagedResource" && e.File == nil:
		what = "what it wrote stays, and is no longer kept as it is"
		if object.IsYes(obj.GetAnnotations()["daytwo.dev/prune"]) {
			what = "it prunes what it wrote. daytwo plan follows that if it reads a live cluster"
		}
	case kind.Group == "espejote.io" && kind.Kind == "ManagedResource":
		what = "what its template writes depends on the cluster. daytwo plan renders it if it reads a live one; " +
			"else run daytwo render FILE --input INPUT | daytwo plan -, with an INPUT from daytwo collect-input"
	case kind.Group == "espejote.io" && kind.Kind == "JsonnetLibrary":
		what = "what the templates that import it write depends on the cluster. daytwo plan renders them if it " +
			"reads a live one"
	case kind.Group == "espejote.io":
		what = "what its template does to other objects is only known when they are written"
	}
	if e.File == nil {
		c.objects.Deleted++
		c.MarkUnknown(e.Source, "%s is deleted: %s", obj, what)
		return
	}
	c.objects.Changed++
	c.MarkUnknown(e.Source, "%s: %s", obj, what)
}
