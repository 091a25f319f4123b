package admission

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// All mutating entries share one object, as do all validating ones. etcd limits an object to 1.5 MiB, and every API
// server recompiles its match conditions at each change. An entry's cost, in bytes, accounts for both.
const (
	// entryCost covers the fixed fields, their managedFields, and a CA bundle of two certificates.
	entryCost     = 3584
	conditionCost = 512
	maxExpression = 8 << 10

	maxEntry     = 64 << 10
	maxNamespace = 160 << 10
	// A namespace may exceed fairShare only while the total is below crowded, so that tenants with many admissions
	// leave room for the others. The space above maxNamespaced is reserved for ClusterAdmissions.
	fairShare     = 12 << 10
	crowded       = 640 << 10
	maxNamespaced = 1152 << 10
	maxTotal      = 1344 << 10
)

// costOf returns an entry's cost. It skips what the API server defaults, so that the cost is the same once the entry is
// stored. Requests have a size limit too, and can contain invalid entries, so every string counts at its JSON size.
func costOf(entry registrationv1.MutatingWebhook) int {
	const itemCost = 4
	// The name also appears in the path, and in the managedFields of two field managers.
	cost := entryCost + 4*len(entry.Name)
	add := func(texts ...string) {
		for _, text := range texts {
			cost += itemCost + sizeOf(text)
		}
	}
	cost += excess(entry.FailurePolicy) + excess(entry.MatchPolicy) + excess(entry.ReinvocationPolicy)
	for _, rule := range entry.Rules {
		cost += itemCost*(4+3*len(rule.Operations)) + excess(rule.Scope)
		for _, operation := range rule.Operations {
			cost += excess(&operation)
		}
		add(slices.Concat(rule.APIGroups, rule.APIVersions, rule.Resources)...)
	}
	for _, selector := range []*metav1.LabelSelector{entry.ObjectSelector, entry.NamespaceSelector} {
		selector = cmp.Or(selector, &metav1.LabelSelector{})
		for key, value := range selector.MatchLabels {
			add(key, value)
		}
		for _, requirement := range selector.MatchExpressions {
			add(requirement.Key, string(requirement.Operator))
			add(requirement.Values...)
		}
	}
	for _, condition := range entry.MatchConditions {
		cost += conditionCost + 2*sizeOf(condition.Name) + sizeOf(condition.Expression)
	}
	return cost
}

func sizeOf(text string) int {
	quoted, _ := json.Marshal(text)
	return len(quoted) - len(`""`)
}

// excess returns how many bytes longer an enum value is than the longest valid one.
func excess[T ~string](keyword *T) int {
	if keyword == nil {
		return 0
	}
	return max(0, sizeOf(string(*keyword))-len(registrationv1.Equivalent))
}

// overBudget returns, by name, the reason for each entry that does not fit. A stored entry keeps its space and may
// shrink, so no admission ever disables another. ClusterAdmissions have priority, then the oldest Admissions.
func overBudget(hooks []hook, stored map[string]registrationv1.MutatingWebhook) map[string]string {
	storedCost, used, total := map[string]int{}, map[string]int{}, 0
	for _, h := range hooks {
		if entry, found := stored[h.Name]; found {
			storedCost[h.Name] = costOf(entry)
			used[h.owner.Namespace] += storedCost[h.Name]
			total += storedCost[h.Name]
		}
	}
	refused := map[string]string{}
	for _, h := range slices.SortedStableFunc(slices.Values(hooks), func(a, b hook) int {
		byScope := cmp.Compare(min(len(a.owner.Namespace), 1), min(len(b.owner.Namespace), 1))
		return cmp.Or(byScope, a.created.Compare(b.created))
	}) {
		namespace, more := h.owner.Namespace, costOf(h.MutatingWebhook)-storedCost[h.Name]
		if more <= 0 {
			continue // the freed space counts only once the smaller entry is stored
		}
		if why := h.overLimit(used[namespace]+more, total+more); why != "" {
			refused[h.Name] = why
			continue
		}
		used[namespace] += more
		total += more
	}
	return refused
}

// overLimit returns the limit that an entry breaks, or "". own and total are the cost of its namespace and of all
// entries, including this one.
func (h hook) overLimit(own, total int) string {
	const remedy = "; merge admissions, or move their rules and conditions into the template"
	tooLong := func(c registrationv1.MatchCondition) bool { return len(c.Expression) > maxExpression }
	switch namespaced := h.owner.Namespace != ""; {
	case slices.ContainsFunc(h.MatchConditions, tooLong):
		return fmt.Sprintf("a match condition is over the limit of %d KiB; move it into the template",
			maxExpression>>10)
	case costOf(h.MutatingWebhook) > maxEntry:
		return fmt.Sprintf(
			"its webhookConfiguration is over the limit of %d KiB; move rules and conditions into the template",
			maxEntry>>10)
	case namespaced && own > maxNamespace:
		return fmt.Sprintf("the admissions of its namespace are over their limit of %d KiB%s", maxNamespace>>10, remedy)
	case namespaced && own > fairShare && total > crowded:
		return fmt.Sprintf("the shared webhook configuration is half full, which limits a namespace to %d KiB%s",
			fairShare>>10, remedy)
	case namespaced && total > maxNamespaced, total > maxTotal:
		return "the shared webhook configuration is full; the cluster's administrator has to make room"
	}
	return ""
}
