package mco

import (
	"maps"
	"reflect"
	"slices"

	ign "github.com/coreos/ignition/v2/config/v3_5/types"
	"k8s.io/apimachinery/pkg/api/equality"
)

// Op says how a subject changed.
type Op string

// The values of Op.
const (
	Added    Op = "added"
	Removed  Op = "removed"
	Modified Op = "modified"
)

// Change is one difference between two configs, and what it makes a node do.
type Change struct {
	Subject
	Op Op `json:"op"`
	// Actions is what this change alone asks for.
	Actions []Action `json:"actions,omitempty"`
	// Rule is the path or name of the policy entry that gave Actions, "sshkey", or "" if none did.
	Rule string `json:"rule,omitempty"`
}

// same compares parsed values as the MCO does: absent differs from any explicit
// value, but an empty list equals an absent one. Contents are never decoded.
func same[T any](a, b T) bool {
	return reflect.DeepEqual(a, b) || equality.Semantic.DeepEqual(a, b)
}

// Diff lists the differences between two configs, without their actions: files
// by path, units by name, then everything else.
func Diff(prev, next *Config) []Change {
	changes := slices.Concat(diffEntries(KindFile, prev.files, next.files),
		diffEntries(KindUnit, prev.units, next.units))
	for _, p := range parts {
		if !same(p.of(prev), p.of(next)) {
			changes = append(changes, Change{Subject: p.Subject, Op: Modified})
		}
	}
	for _, s := range next.rewritten {
		if !slices.ContainsFunc(changes, func(c Change) bool { return c.Subject == s }) {
			changes = append(changes, Change{Subject: s, Op: Modified})
		}
	}
	// A change of order is reported only if the lists have no other difference.
	has := func(kind SubjectKind) bool {
		return slices.ContainsFunc(changes, func(c Change) bool { return c.Kind == kind })
	}
	if !has(KindFile) && !slices.EqualFunc(prev.Ignition.Storage.Files, next.Ignition.Storage.Files,
		func(a, b ign.File) bool { return a.Path == b.Path }) {
		changes = append(changes, Change{Subject: fileOrder, Op: Modified})
	}
	if !has(KindUnit) && !slices.EqualFunc(prev.Ignition.Systemd.Units, next.Ignition.Systemd.Units,
		func(a, b ign.Unit) bool { return a.Name == b.Name }) {
		changes = append(changes, Change{Subject: unitOrder, Op: Modified})
	}
	return changes
}

func diffEntries[T any](kind SubjectKind, prev, next map[string]*T) []Change {
	ops := map[string]Op{}
	for name, entry := range next {
		if old, ok := prev[name]; !ok {
			ops[name] = Added
		} else if !same(old, entry) {
			ops[name] = Modified
		}
	}
	for name := range prev {
		if next[name] == nil {
			ops[name] = Removed
		}
	}
	var changes []Change
	for _, name := range slices.Sorted(maps.Keys(ops)) {
		changes = append(changes, Change{Subject: Subject{kind, name}, Op: ops[name]})
	}
	return changes
}
