package capacity

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// group counts some pods by node. Its pods keep it up to date as they move.
type group struct {
	perNode map[*node]int
}

func (g *group) count(n *node, delta int) {
	if n == nil {
		return
	}
	if g.perNode[n] += delta; g.perNode[n] == 0 {
		delete(g.perNode, n)
	}
}

// join adds a pod to the group, unless it is terminating and so will soon be gone.
func (g *group) join(p *pod) {
	if p.DeletionTimestamp == nil {
		p.groups = append(p.groups, g)
		g.count(p.node, 1)
	}
}

// domains returns the values of a node label under which the group has pods.
func (g *group) domains(topologyKey string) map[string]bool {
	domains := make(map[string]bool, len(g.perNode))
	for n := range g.perNode {
		if value, found := n.Labels[topologyKey]; found {
			domains[value] = true
		}
	}
	return domains
}

// groupOf returns the group of the pods that are in every one of the scopes.
func (w *workloads) groupOf(scopes ...scope) *group {
	key := ""
	for _, s := range scopes {
		key += s.key() + ";"
	}
	if g := w.groups[key]; g != nil {
		return g
	}
	if w.groups == nil {
		w.groups, w.byBucket = map[string]*group{}, map[bucket][]*pod{}
		for _, p := range w.pods {
			eachBucket(p.Pod, func(b bucket) { w.byBucket[b] = append(w.byBucket[b], p) })
		}
	}
	g := &group{perNode: map[*node]int{}}
	for _, b := range scopes[0].buckets(func(b bucket) int { return len(w.byBucket[b]) }) {
		for _, p := range w.byBucket[b] {
			if inAll(scopes, p) {
				g.join(p)
			}
		}
	}
	w.groups[key] = g
	return g
}

func inAll(scopes []scope, p *pod) bool {
	return !slices.ContainsFunc(scopes, func(s scope) bool { return !s.matches(p.Pod) })
}

// antiAffinity is an anti-affinity term with the pods that declare it.
type antiAffinity struct {
	declaredBy  *group
	topologyKey string
}

func (w *workloads) indexAntiAffinity() {
	w.antiAffinities = scopeIndex[antiAffinity]{}
	declaredBy := map[string]*group{}
	for _, p := range w.pods {
		for _, term := range antiAffinityTerms(p) {
			s := termScope(p, term, true)
			key := term.TopologyKey + ";" + s.key()
			if declaredBy[key] == nil {
				declaredBy[key] = &group{perNode: map[*node]int{}}
				w.antiAffinities.add(s, antiAffinity{declaredBy[key], term.TopologyKey})
			}
			declaredBy[key].join(p)
		}
	}
}

func antiAffinityTerms(p *pod) []corev1.PodAffinityTerm {
	if p.Spec.Affinity == nil || p.Spec.Affinity.PodAntiAffinity == nil {
		return nil
	}
	return p.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
}

// termScope returns the pods that a term selects. The labels of namespaces are not known here, so a namespace selector
// is read in the way that allows fewer nodes: as every namespace for anti-affinity, and as only the namespaces that the
// term names for affinity.
func termScope(p *pod, term corev1.PodAffinityTerm, repels bool) scope {
	switch selector := term.NamespaceSelector; {
	case selector == nil && len(term.Namespaces) == 0:
		return newScope(term.LabelSelector, p.Namespace)
	case selector == nil:
		return newScope(term.LabelSelector, term.Namespaces...)
	case len(selector.MatchExpressions) == 0 && len(selector.MatchLabels) == 1 &&
		selector.MatchLabels[corev1.LabelMetadataName] != "":
		return newScope(term.LabelSelector,
			append(slices.Clone(term.Namespaces), selector.MatchLabels[corev1.LabelMetadataName])...)
	case repels || len(selector.MatchExpressions)+len(selector.MatchLabels) == 0:
		return newScope(term.LabelSelector, metav1.NamespaceAll)
	default:
		return newScope(term.LabelSelector, term.Namespaces...)
	}
}

// antiAffinityRules returns the rules for the pod's own anti-affinity terms, and for other pods' terms that select it.
func (w *workloads) antiAffinityRules(p *pod) []rule {
	var rules []rule
	avoid := func(g *group, topologyKey string) {
		taken := g.domains(topologyKey)
		rules = append(rules, rule{"pod anti-affinity", func(n *node) bool {
			value, found := n.Labels[topologyKey]
			return !found || !taken[value]
		}})
	}
	for _, term := range antiAffinityTerms(p) {
		avoid(w.groupOf(termScope(p, term, true)), term.TopologyKey)
	}
	for _, r := range w.antiAffinities.matching(p.Pod) {
		avoid(r.declaredBy, r.topologyKey)
	}
	return rules
}

func (w *workloads) affinityRules(p *pod) []rule {
	if p.Spec.Affinity == nil || p.Spec.Affinity.PodAffinity == nil {
		return nil
	}
	terms := p.Spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	if len(terms) == 0 {
		return nil
	}
	var scopes []scope
	for _, term := range terms {
		scopes = append(scopes, termScope(p, term, false))
	}
	// As in the scheduler, another pod counts only if it matches every term, and the first of several pods with
	// affinity to each other may be placed anywhere.
	companions := w.groupOf(scopes...)
	first := len(companions.perNode) == 0 && inAll(scopes, p)
	var rules []rule
	for _, term := range terms {
		domains := companions.domains(term.TopologyKey)
		rules = append(rules, rule{"unmet pod affinity", func(n *node) bool {
			value, found := n.Labels[term.TopologyKey]
			return found && (first || domains[value])
		}})
	}
	return rules
}

func (c *Cluster) spreadRules(pl *placement) []rule {
	var hard []corev1.TopologySpreadConstraint
	for _, constraint := range pl.pod.Spec.TopologySpreadConstraints {
		if constraint.WhenUnsatisfiable == corev1.DoNotSchedule {
			hard = append(hard, constraint)
		}
	}
	var rules []rule
	for _, constraint := range hard {
		s := spreadScope(pl.pod, constraint)
		counts, fewest := c.domainsOf(pl, constraint, hard).spread(c.workloads.groupOf(s),
			int(ptr.Deref(constraint.MinDomains, 1)))
		limit := fewest + int(constraint.MaxSkew)
		if s.matches(pl.pod.Pod) {
			limit--
		}
		rules = append(rules, rule{"topology spread over " + constraint.TopologyKey, func(n *node) bool {
			value, found := n.Labels[constraint.TopologyKey]
			return found && counts[value] <= limit
		}})
	}
	return rules
}

func spreadScope(p *pod, constraint corev1.TopologySpreadConstraint) scope {
	s := newScope(constraint.LabelSelector, p.Namespace)
	own := labels.Set{}
	for _, key := range constraint.MatchLabelKeys {
		if value, found := p.Labels[key]; found {
			own[key] = value
		}
	}
	requirements, _ := labels.SelectorFromValidatedSet(own).Requirements()
	if s.selector = s.selector.Add(requirements...); s.selector.Empty() {
		// The scheduler counts no pod for an empty selector.
		s.selector = labels.Nothing()
	}
	return s
}
