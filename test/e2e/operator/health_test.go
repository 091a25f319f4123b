// Package operator tests the operator's conduct: conditions, settings, metrics and TLS.
package operator

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func config() *v1alpha1.OperatorConfig {
	return &v1alpha1.OperatorConfig{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.OperatorConfigName}}
}

func clusterOperator() *configv1.ClusterOperator {
	return &configv1.ClusterOperator{ObjectMeta: metav1.ObjectMeta{Name: "daytwo"}}
}

// awaitFeatures waits until the named features, or all, are in a state.
func awaitFeatures(
	t *testing.T, sb *harness.Sandbox, state v1alpha1.FeatureState, names ...string,
) *v1alpha1.OperatorConfig {
	t.Helper()
	c := config()
	harness.Await(t, sb, c, fmt.Sprintf("features %v to be %s", names, state), func() bool {
		return c.Status.ObservedGeneration == c.Generation &&
			!slices.ContainsFunc(c.Status.Features, func(f v1alpha1.FeatureStatus) bool {
				return f.State != state && (len(names) == 0 || slices.Contains(names, f.Name))
			})
	})
	return c
}

// The parts change the one OperatorConfig, so they run in order.
func TestConduct(t *testing.T) {
	t.Parallel()
	sb := harness.Start(t, harness.Options{Operator: true})
	for _, part := range []struct {
		name string
		test func(*testing.T, *harness.Sandbox)
	}{
		{"conditions", testConditions},
		{"webhook configurations are reloaded", testReloaded},
		{"a restart writes nothing", testRestart},
		{"ClusterOperator", testClusterOperator},
		{"Unmanaged", testUnmanaged},
		{"logLevel", testLogLevel},
		{"metrics", testMetrics},
		{"alerts and dashboard", testNamedMetricsAreExported},
		{"TLS profile", testTLSProfile},
	} {
		t.Run(part.name, func(t *testing.T) { part.test(t, sb) })
	}
}

func testConditions(t *testing.T, sb *harness.Sandbox) {
	c := awaitFeatures(t, sb, v1alpha1.FeatureRunning)
	for kind, want := range map[string]metav1.ConditionStatus{
		"Available": "True", "Progressing": "False", "Degraded": "False", "Upgradeable": "True",
	} {
		if !meta.IsStatusConditionPresentAndEqual(c.Status.Conditions, kind, want) {
			t.Errorf("%s is not %s: %+v", kind, want, c.Status.Conditions)
		}
	}
	if len(c.Status.Features) != 6 {
		t.Errorf("features: %+v", c.Status.Features)
	}
	if text := sb.Run(t, "status").Expect(t, 0).Stdout; !strings.HasPrefix(text, "All is well") ||
		!strings.Contains(text, "runs machinesets, workerpools") {
		t.Errorf("status:\n%s", text)
	}
}

// The API server can keep using an old version of a webhook configuration until its next write. A test cannot force
// that, so this checks that the operator makes the extra write.
func testReloaded(t *testing.T, sb *harness.Sandbox) {
	const needsOperator = "needs-the-operator"
	mutating := &registrationv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "daytwo-machinesets"}}
	harness.Await(t, sb, mutating, "to be reloaded with its last webhook", func() bool {
		return harness.Reloaded(mutating) &&
			strings.Contains(mutating.Webhooks[len(mutating.Webhooks)-1].Name, needsOperator)
	})
	validating := &registrationv1.ValidatingWebhookConfiguration{}
	validating.Name = "daytwo-disruptionpolicy"
	harness.Await(t, sb, validating, "to be reloaded with its last webhook", func() bool {
		return harness.Reloaded(validating) &&
			strings.Contains(validating.Webhooks[len(validating.Webhooks)-1].Name, needsOperator)
	})
}

func testRestart(t *testing.T, sb *harness.Sandbox) {
	mark := harness.Now()
	sb.Operator.Restart(t)
	harness.Eventually(t, "every feature to run again", func() error {
		if n, _ := sb.Operator.Metrics(t).Sum("daytwo_feature_state", "state=Running"); n != 6 {
			return fmt.Errorf("%v run", n)
		}
		return nil
	})
	// Time is the subject here: no timer may make an idle operator write.
	harness.Consistently(t, 2*time.Second, "no write", func() error {
		if writes := sb.Operator.Writes(t, mark); len(writes) > 0 {
			return fmt.Errorf("the operator wrote:\n%s", writes)
		}
		return nil
	})
}

func testClusterOperator(t *testing.T, sb *harness.Sandbox) {
	whole := func() {
		t.Helper()
		co := clusterOperator()
		harness.Await(t, sb, co, "a whole status", func() bool {
			s := co.Status
			return len(s.Conditions) == 4 && len(s.Versions) == 1 && s.Versions[0].Name == "operator" &&
				len(co.OwnerReferences) == 1 && slices.Contains(s.RelatedObjects,
				configv1.ObjectReference{Group: "daytwo.dev", Resource: "rolloutpolicies"})
		})
	}
	sb.Patch(t, config(), "{spec: {clusterOperator: true}}")
	whole()
	sb.PatchStatus(t, clusterOperator(), "{status: {relatedObjects: null}}")
	whole()
	for _, off := range []string{"{spec: {clusterOperator: false}}", "{spec: {managementState: Removed}}"} {
		sb.Patch(t, config(), off)
		harness.AwaitGone(t, sb, clusterOperator())
		sb.Patch(t, config(), "{spec: {clusterOperator: true, managementState: Managed}}")
		whole()
	}
}

func testUnmanaged(t *testing.T, sb *harness.Sandbox) {
	pid := sb.Operator.PID(t)
	awaitPhaseMetric := func(want bool) {
		t.Helper()
		harness.Eventually(t, fmt.Sprint("the handover's phase to be exported: ", want), func() error {
			if _, found := sb.Operator.Metrics(t).Sum("daytwo_handover_phase"); found != want {
				return fmt.Errorf("it is exported: %t", found)
			}
			return nil
		})
	}
	awaitPhaseMetric(true)
	sb.Patch(t, config(), "{spec: {managementState: Unmanaged}}")
	awaitFeatures(t, sb, v1alpha1.FeatureStopped)
	awaitPhaseMetric(false)

	// The webhook still replaces tokens, but the nodes start no handover.
	mark := harness.Now()
	sb.Apply(t, awsExample(t))
	harness.Eventually(t, "six workers", func() error {
		if n := len(sb.Workers(t)); n != 6 {
			return fmt.Errorf("%d workers", n)
		}
		return nil
	})
	if writes := sb.Operator.Writes(t, mark).On("machinesets", "machines"); len(writes) > 0 {
		t.Errorf("an Unmanaged operator wrote:\n%s", writes)
	}

	c := config()
	sb.Patch(t, c, "{spec: {managementState: Managed}}")
	harness.Await(t, sb, c, "the handover", func() bool {
		return c.Status.Handover != nil && c.Status.Handover.Phase == v1alpha1.HandoverPhaseComplete
	})
	if sb.Operator.PID(t) != pid {
		t.Error("the operator restarted")
	}
}

func testLogLevel(t *testing.T, sb *harness.Sandbox) {
	const request = `"verb": "GET"`
	if strings.Contains(sb.Operator.Log(), request) {
		t.Fatal("requests are logged at the Normal level")
	}
	sb.Patch(t, config(), "{spec: {logLevel: TraceAll}}")
	harness.Eventually(t, "requests in the log", func() error {
		if !strings.Contains(sb.Operator.Log(), request) {
			return fmt.Errorf("no %s", request)
		}
		return nil
	})
	sb.Patch(t, config(), "{spec: {logLevel: Normal}}")
	if strings.Contains(sb.Operator.Log(), "Response Body") {
		t.Error("a body was logged, and bodies hold Secrets")
	}
}

func testMetrics(t *testing.T, sb *harness.Sandbox) {
	if available, _ := sb.Operator.Metrics(t).Sum("daytwo_operator_condition", "condition=Available"); available != 1 {
		t.Errorf("Available is exported as %v", available)
	}
	for token, want := range map[string]int{
		"": http.StatusUnauthorized, "made-up": http.StatusUnauthorized,
		sb.Account(t, "default", "nobody").Token: http.StatusForbidden,
	} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet,
			"https://"+sb.Operator.Address(t, "metrics")+"/metrics", nil)
		harness.Must(t, err)
		if token != "" {
			request.Header.Set("Authorization", "Bearer "+token)
		}
		response, err := sb.HTTPClient().Do(request)
		harness.Must(t, err)
		harness.Must(t, response.Body.Close())
		if response.StatusCode != want {
			t.Errorf("status %d, want %d", response.StatusCode, want)
		}
	}
}

func testTLSProfile(t *testing.T, sb *harness.Sandbox) {
	handshake := func(server string, cipher uint16) error {
		// Only the negotiation is under test.
		conn, err := tls.Dial("tcp", sb.Operator.Address(t, server),
			&tls.Config{InsecureSkipVerify: true, MaxVersion: tls.VersionTLS12, CipherSuites: []uint16{cipher}})
		if err != nil {
			return err
		}
		return conn.Close()
	}
	aes := map[int][]uint16{
		128: {tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256, tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256},
		256: {tls.TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384, tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384},
	}
	for _, tc := range []struct {
		profile string
		want    map[int]bool
	}{
		{"null", map[int]bool{128: true, 256: true}},
		{"{type: Modern, modern: {}}", map[int]bool{128: false, 256: false}},
		{
			"{type: Custom, modern: null, custom: {minTLSVersion: VersionTLS12, ciphers: " +
				"[ECDHE-RSA-AES256-GCM-SHA384, ECDHE-ECDSA-AES256-GCM-SHA384]}}", map[int]bool{128: false, 256: true},
		},
	} {
		sb.Patch(t, &configv1.APIServer{ObjectMeta: metav1.ObjectMeta{Name: "cluster"}},
			"{spec: {tlsSecurityProfile: "+tc.profile+"}}")
		harness.Eventually(t, "both servers to follow "+tc.profile, func() error {
			for _, server := range []string{"webhook", "metrics"} {
				for bits, want := range tc.want {
					if got := slices.ContainsFunc(aes[bits], func(cipher uint16) bool {
						return handshake(server, cipher) == nil
					}); got != want {
						return fmt.Errorf("%s accepts TLS 1.2 with AES-%d: %t", server, bits, got)
					}
				}
			}
			return nil
		})
	}
}
