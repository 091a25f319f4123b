package operator

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

const (
	// degradedInertia is how long a cause must last before it shows, as is usual on OpenShift.
	degradedInertia = 2 * time.Minute
	asExpected      = "AsExpected"
	maxMessageBytes = 4096
)

// mergeConditions turns the features' causes into the operator's four conditions, without transition times. It also
// returns how long the result stays valid if nothing else changes; zero means indefinitely.
//
// A stopped operator stays Available: Unknown, which other operators report
// when Unmanaged, raises a critical alert on a ClusterOperator.
func mergeConditions(
	management v1alpha1.ManagementState, causes []cause, now time.Time,
) ([]metav1.Condition, time.Duration) {
	var recheck time.Duration
	byCondition := map[string][]cause{}
	for _, c := range causes {
		if left := c.since.Add(degradedInertia).Sub(now); c.condition == v1alpha1.OperatorDegraded && left > 0 {
			if recheck == 0 || left < recheck {
				recheck = left
			}
			continue
		}
		byCondition[c.condition] = append(byCondition[c.condition], c)
		if c.name == failedCause {
			byCondition[v1alpha1.OperatorAvailable] = append(byCondition[v1alpha1.OperatorAvailable], c)
		}
	}
	conditions := []metav1.Condition{
		{Type: v1alpha1.OperatorAvailable, Status: metav1.ConditionTrue, Message: "The operator is running"},
		{Type: v1alpha1.OperatorProgressing, Status: metav1.ConditionFalse, Message: "Nothing is under way"},
		{Type: v1alpha1.OperatorDegraded, Status: metav1.ConditionFalse, Message: "No feature has a lasting fault"},
		{Type: v1alpha1.OperatorUpgradeable, Status: metav1.ConditionTrue, Message: "No step would be interrupted"},
	}
	for i := range conditions {
		conditions[i] = withCauses(conditions[i], byCondition[conditions[i].Type])
	}
	if available := &conditions[0]; management != v1alpha1.Managed && available.Reason == asExpected {
		available.Reason = string(management)
		available.Message = fmt.Sprintf("The operator is %s: webhooks answer, and nothing is reconciled", management)
	}
	return conditions, recheck
}

// withCauses returns the healthy condition, or its opposite if there are causes.
func withCauses(healthy metav1.Condition, causes []cause) metav1.Condition {
	if len(causes) == 0 {
		healthy.Reason = asExpected
		return healthy
	}
	status := metav1.ConditionTrue
	if healthy.Status == metav1.ConditionTrue {
		status = metav1.ConditionFalse
	}
	var reasons, messages []string
	for _, c := range causes {
		title := strings.ToUpper(c.feature[:1]) + c.feature[1:]
		reasons = append(reasons, title+"_"+c.name)
		messages = append(messages, title+": "+c.message)
	}
	return metav1.Condition{
		Type: healthy.Type, Status: status,
		Reason:  strings.Join(slices.Compact(reasons), "::"),
		Message: safetext.Truncate(strings.Join(slices.Compact(messages), "\n"), maxMessageBytes),
	}
}
