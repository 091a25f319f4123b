package redact

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/mco/generators"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// Known holds the values that the user has in plain text.
type Known struct {
	Files, Base Set
	// Key is the one that sealed the snapshot's digests, or nil.
	Key []byte
}

// Assumption is a secret in the user's files that may or may not equal the cluster's value.
type Assumption struct {
	Object object.ID
	Place  string
	// Disputed is set if there is a base, but the snapshot shows that the cluster may have drifted from it.
	Disputed bool
}

// IsRedacted reports whether a set may hold stand-ins. It is quick, so that a live cluster costs nothing.
func (s Set) IsRedacted() bool {
	found := false
	for _, config := range s.Configs {
		found = found || bytes.Contains(config.Spec.Config.Raw, []byte(mco.DigestMarker)) ||
			bytes.Contains(config.Spec.Config.Raw, []byte("-"+hashMarker[:4])) ||
			strings.Contains(strings.Join(config.Spec.KernelArguments, " "), mco.DigestMarker)
	}
	Set{Generators: s.Generators, Objects: s.Objects}.each(func(e entry) {
		found = found || strings.Contains(e.text, mco.DigestMarker)
	})
	return found
}

// entry is a value, and the object that it is in.
type entry struct {
	value
	id  object.ID
	obj metav1.Object
}

// each visits every value. It passes over rendered configs, which only repeat the others.
func (s Set) each(visit func(entry)) {
	in := func(id object.ID, obj metav1.Object) func(value) string {
		return func(v value) string {
			visit(entry{v, id, obj})
			return v.text
		}
	}
	for i, config := range s.Configs {
		if !strings.HasPrefix(config.Name, "rendered-") || config.Labels[mcfgv1.MachineConfigRoleLabelKey] != "" {
			editConfig(config, in(cluster.MachineConfigs.ID("", config.Name), &s.Configs[i]))
		}
	}
	for _, obj := range slices.Concat(s.Generators, s.Objects) {
		editGenerator(obj, in(generators.IDOf(&obj), &obj))
	}
}

// entries returns the values in an order that does not depend on that of the objects.
func (s Set) entries() []entry {
	var all []entry
	s.each(func(e entry) { all = append(all, e) })
	slices.SortStableFunc(all, func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.id.String(), b.id.String()), cmp.Compare(a.place, b.place))
	})
	return all
}

// Restore returns the set with each stand-in replaced by its value, if that is known. A stand-in that remains therefore
// differs from every known value, unless there is an Assumption about it.
func Restore(saved Set, known Known) (Set, []Assumption) {
	files, base := known.Files.entries(), known.Base.entries()
	d := &dictionary{
		known: slices.Concat(files, base), key: known.Key, bySalt: map[mco.Digest]map[string]string{},
		assumed: map[string]string{},
	}
	var assumptions []Assumption
	if known.Key == nil {
		assumptions = d.assume(saved.entries(), files, base)
	}
	restored := Set{Configs: slices.Clone(saved.Configs)}
	for i := range restored.Configs {
		spec := &restored.Configs[i].Spec
		if raw := d.restoreJSON(spec.Config.Raw); raw != nil {
			spec.Config = runtime.RawExtension{Raw: raw}
		}
		spec.KernelArguments = slices.Clone(spec.KernelArguments)
		for j, argument := range spec.KernelArguments {
			spec.KernelArguments[j] = cmp.Or(d.lookUp(argument), argument)
		}
	}
	restore := func(objects []unstructured.Unstructured) (whole []unstructured.Unstructured) {
		for _, obj := range objects {
			whole = append(whole, editGenerator(obj, func(v value) string { return cmp.Or(d.lookUp(v.text), v.text) }))
		}
		return whole
	}
	restored.Generators, restored.Objects = restore(saved.Generators), restore(saved.Objects)
	return restored, assumptions
}

// dictionary looks stand-ins up among the strings that the user's files hold.
type dictionary struct {
	known []entry
	key   []byte
	// bySalt holds the known strings by their sums. Its key is a Digest with only Salt and Sealed set.
	bySalt map[mco.Digest]map[string]string
	// assumed holds the values of sealed digests by their sums, if there is no key.
	assumed map[string]string
}

// lookUp returns the value that the text stands in for, or "" if it is no stand-in or the value is unknown.
func (d *dictionary) lookUp(text string) string {
	s, ok := parseStandIn(text)
	switch {
	case !ok:
		return ""
	case s.Sealed && d.key == nil:
		return d.assumed[s.Text]
	}
	kind := mco.Digest{Salt: s.Salt, Sealed: s.Sealed}
	if d.bySalt[kind] == nil {
		d.bySalt[kind] = map[string]string{}
		for _, e := range d.known {
			d.bySalt[kind][kind.WithKey(d.key).Sum([]byte(e.text))] = e.text
		}
	}
	return d.bySalt[kind][s.Text]
}

// location identifies a value by its object, its path and its size. An empty id matches any object.
type location struct {
	id    object.ID
	place string
	size  int
}

func locationOf(e entry) location { return locationFor(e, len(quote(e.text))) }

// locationFor returns an entry's location. It ignores the case of the path, as Ignition does.
func locationFor(e entry, size int) location { return location{e.id, strings.ToLower(e.place), size} }

func byLocation(entries []entry) map[location]string {
	texts := map[location]string{}
	for _, e := range entries {
		texts[locationOf(e)] = e.text
	}
	return texts
}

// assume guesses the sealed values when there is no key. It uses the base's value at the same path, if the length
// matches, or else the files' value. The latter is unproven, so the plan shows only the rest of the change.
func (d *dictionary) assume(saved, files, base []entry) []Assumption {
	var assumptions []Assumption
	sums, settled, open := map[string]string{}, map[location]bool{}, map[location]bool{}
	inBase, fromBase := byLocation(base), map[string]bool{}
	for pass, texts := range []map[location]string{inBase, byLocation(files)} {
		for _, e := range saved {
			s, _ := parseStandIn(e.text)
			at := locationFor(e, s.size)
			text, fits := texts[at]
			if !s.Sealed || !fits || settled[at] || pass > 0 && fromBase[s.Text] {
				continue
			}
			settled[at] = true
			// The snapshot still shows which of its values are equal, and the base must agree with that.
			agrees := cmp.Or(d.assumed[s.Text], text) == text && cmp.Or(sums[text], s.Text) == s.Text
			if agrees {
				d.assumed[s.Text], sums[text], fromBase[s.Text] = text, s.Text, pass == 0
			}
			if pass > 0 || !agrees || cluster.EditedByHand(e.obj) {
				assumptions = append(assumptions, Assumption{e.id, e.place, pass == 0})
			}
		}
	}
	// A new secret may repeat one that only the cluster has, in another config, and so change nothing.
	for _, e := range saved {
		if s, _ := parseStandIn(e.text); s.Sealed && d.assumed[s.Text] == "" && e.key != kernelArguments {
			open[location{place: strings.ToLower(e.place), size: s.size}] = true
		}
	}
	for _, e := range files {
		if at := locationOf(e); open[location{place: at.place, size: at.size}] && !settled[at] &&
			inBase[at] != e.text && sums[e.text] == "" {
			assumptions = append(assumptions, Assumption{Object: e.id, Place: e.place})
		}
	}
	return assumptions
}

// restoreJSON restores the stand-ins in raw JSON, or returns nil if there are none to restore. A stand-in needs no
// escapes, so it is found between two quotation marks without parsing.
func (d *dictionary) restoreJSON(raw []byte) []byte {
	const shortest, longest = 64, 256
	var out []byte
	start, copied := 0, 0
	for piece := range bytes.SplitSeq(raw, []byte{'"'}) {
		end := start + len(piece)
		if len(piece) >= shortest && len(piece) <= longest && start > 0 && end < len(raw) {
			if value := d.lookUp(string(piece)); value != "" {
				out = append(append(out, raw[copied:start-1]...), quote(value)...)
				copied = end + 1
			}
		}
		start = end + 1
	}
	if out == nil {
		return nil
	}
	return append(out, raw[copied:]...)
}
