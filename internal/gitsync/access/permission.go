// Package access names permissions, finds those that an account lacks, and writes them as roles.
package access

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
)

// Permission is one verb on one resource. An empty Namespace means all namespaces, and an empty Name all objects.
type Permission struct {
	Verb, Group, Resource, Namespace, Name string
	For                                    Purpose
}

// Purpose says what a permission is needed for. Those that stop a run come first.
type Purpose int

// The purposes.
const (
	ToApply Purpose = iota
	ToPrune
	ToGrant
	ToRender
	ToKeep
	ToWatch
	ToPlan
)

func (p Purpose) String() string {
	return [...]string{
		ToApply: "to apply", ToPrune: "to prune", ToGrant: "to grant more than it has",
		ToRender: "for variables of the cluster", ToKeep: "to heed autoscalers", ToWatch: "to notice drift",
		ToPlan: "for the gate",
	}[p]
}

func (p Permission) rule() rbacv1.PolicyRule {
	rule := rbacv1.PolicyRule{Verbs: []string{p.Verb}, APIGroups: []string{p.Group}, Resources: []string{p.Resource}}
	if p.Name != "" {
		rule.ResourceNames = []string{p.Name}
	}
	return rule
}

// The API server names the denied request only in the text of its error.
var (
	refusal = regexp.MustCompile(`(?:"([^"]*)" )?is forbidden: (?:User "[^"]*"|the account) cannot (\w+) ` +
		`resource "([^"]+)" in API group "([^"]*)"(?: in the namespace "([^"]+)")?`)
	otherRefusal = regexp.MustCompile(`attempting to grant RBAC permissions|` +
		`you do not have permission to set the host|cannot set (an ownerRef|blockOwnerDeletion)`)
)

// Refused returns the requests that an error, which may be nil, says RBAC has refused.
func Refused(err error) []Permission {
	if err == nil {
		return nil
	}
	return RefusedIn(err.Error())
}

// RefusedIn is Refused for text that quotes errors.
func RefusedIn(text string) (refused []Permission) {
	for _, m := range refusal.FindAllStringSubmatch(text, -1) {
		refused = append(refused, Permission{Name: m[1], Verb: m[2], Resource: m[3], Group: m[4], Namespace: m[5]})
	}
	return refused
}

// IsRefusal reports whether granting a permission can fix an error. Quotas and webhooks also return Forbidden.
func IsRefusal(err error) bool {
	return err != nil && (refusal.MatchString(err.Error()) || otherRefusal.MatchString(err.Error()))
}

// Describe gives a line for each purpose, namespace and set of verbs, as in "to apply: get, patch on nodes".
func Describe(permissions []Permission) (lines []string) {
	type scope struct {
		purpose   Purpose
		namespace string
	}
	scopes := map[scope][]Permission{}
	for _, p := range permissions {
		scopes[scope{p.For, p.Namespace}] = append(scopes[scope{p.For, p.Namespace}], p)
	}
	for _, s := range slices.SortedFunc(maps.Keys(scopes), func(a, b scope) int {
		return cmp.Or(cmp.Compare(a.purpose, b.purpose), cmp.Compare(a.namespace, b.namespace))
	}) {
		byVerbs := map[string][]string{}
		for _, rule := range Rules(scopes[s]) {
			verbs := strings.Join(rule.Verbs, ", ")
			for _, resource := range rule.Resources {
				if resource = strings.TrimSuffix(resource+"."+rule.APIGroups[0], "."); len(rule.ResourceNames) > 0 {
					resource += " (" + strings.Join(rule.ResourceNames, ", ") + ")"
				}
				byVerbs[verbs] = append(byVerbs[verbs], resource)
			}
		}
		for _, verbs := range slices.Sorted(maps.Keys(byVerbs)) {
			line := fmt.Sprintf("%s: %s on %s", s.purpose, verbs, strings.Join(byVerbs[verbs], ", "))
			if s.namespace != "" {
				line += " in namespace " + s.namespace
			}
			lines = append(lines, line)
		}
	}
	return lines
}
