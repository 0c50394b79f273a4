//! Goodness of fit. The seed is fixed, so a test that passes once always does.

use std::collections::HashMap;

use statrs::distribution::{
    ChiSquared, ContinuousCDF, Discrete, Gamma, LogNormal, Pareto, Poisson, Uniform,
};

use super::*;

const DRAWS: usize = 20_000;
const SIGNIFICANCE: f64 = 0.001;

fn draws(expression: &str) -> Vec<String> {
    let script = format!("\\set x {expression}\n:x");
    let (mut client, program) = Client::for_script(script, "").unwrap();
    (0..DRAWS).for_each(|_| client.run(&program).unwrap());
    client.evaluator.debug_output
}

fn numbers(expression: &str) -> Vec<f64> {
    let drawn = draws(expression);
    drawn.iter().map(|text| text.parse().unwrap()).collect()
}

/// Kolmogorov and Smirnov's test.
fn fits_curve(mut sample: Vec<f64>, expected: impl ContinuousCDF<f64, f64>) -> bool {
    sample.sort_by(f64::total_cmp);
    let count = sample.len() as f64;
    let gaps = sample.iter().enumerate().map(|(rank, value)| {
        let gap = expected.cdf(*value) - rank as f64 / count;
        gap.max(1.0 / count - gap)
    });
    gaps.fold(0.0, f64::max) < (-(SIGNIFICANCE / 2.0).ln() / 2.0 / count).sqrt()
}

/// Pearson's test. Rare values share one cell with those that are not expected at all.
fn fits_weights<T: ToString>(
    sample: &[String],
    weights: impl IntoIterator<Item = (T, f64)>,
) -> bool {
    let mut seen = HashMap::<&str, f64>::new();
    for value in sample {
        *seen.entry(value).or_default() += 1.0;
    }
    let weights: Vec<_> = weights.into_iter().collect();
    let scale = sample.len() as f64 / weights.iter().map(|(_, weight)| weight).sum::<f64>();
    let (common, rare): (Vec<_>, Vec<_>) = weights
        .iter()
        .map(|(value, weight)| (value.to_string(), weight * scale))
        .partition(|(_, expected)| *expected >= 5.0);
    let mut cells: Vec<(f64, f64)> = common
        .iter()
        .map(|(value, expected)| (seen.remove(value.as_str()).unwrap_or(0.0), *expected))
        .collect();
    match rare.iter().map(|(_, expected)| expected).sum() {
        0.0 => assert!(seen.is_empty(), "impossible values: {seen:?}"),
        expected => cells.push((seen.values().sum(), expected)),
    }
    let terms = cells
        .iter()
        .map(|(seen, expected)| (seen - expected).powi(2) / expected);
    ChiSquared::new(cells.len() as f64 - 1.0)
        .unwrap()
        .sf(terms.sum())
        > SIGNIFICANCE
}

fn evenly<T>(values: impl IntoIterator<Item = T>) -> impl Iterator<Item = (T, f64)> {
    values.into_iter().map(|value| (value, 1.0))
}

#[test]
fn lognormal() {
    let sample = numbers("random_lognormal(2, 0.5)");
    assert!(fits_curve(
        sample.clone(),
        LogNormal::new(2.0, 0.5).unwrap()
    ));
    assert!(!fits_curve(sample, LogNormal::new(2.0, 0.56).unwrap()));
}

#[test]
fn pareto() {
    let sample = numbers("random_pareto(10, 1.5)");
    assert!(fits_curve(sample.clone(), Pareto::new(10.0, 1.5).unwrap()));
    assert!(!fits_curve(sample, Pareto::new(10.0, 1.65).unwrap()));
}

#[test]
fn gamma() {
    for shape in [0.5, 1.0, 7.0] {
        let sample = numbers(&format!("random_gamma({shape}, 4)"));
        assert!(fits_curve(
            sample.clone(),
            Gamma::new(shape, 1.0 / 4.0).unwrap()
        ));
        assert!(!fits_curve(sample, Gamma::new(shape, 1.0 / 4.5).unwrap()));
    }
}

#[test]
fn poisson() {
    let weights = |mean| (0..500).map(move |k| (k, Poisson::new(mean).unwrap().pmf(k)));
    for mean in [0.5, 4.0, 200.0] {
        let sample = draws(&format!("random_poisson({mean})"));
        assert!(fits_weights(&sample, weights(mean)), "{mean}");
        assert!(!fits_weights(&sample, weights(mean * 1.1)), "{mean}");
    }
}

#[test]
fn nurand_is_the_formula_of_tpc_c() {
    let weights = |c: usize| {
        let mut weights = [0.0; 100];
        for (a, x) in (0..=15).flat_map(|a| (1..=100).map(move |x| (a, x))) {
            weights[((a | x) + c) % 100] += 1.0;
        }
        (1..).zip(weights)
    };
    let sample = draws("nurand(15, 1, 100, 7)");
    assert!(fits_weights(&sample, weights(7)));
    assert!(!fits_weights(&sample, weights(8)));
}

#[test]
fn choices() {
    assert!(fits_weights(
        &draws("choice('a', 2, 'c')"),
        evenly(["a", "2", "c"])
    ));
    let sample = draws("weighted_choice('a', 80, 'never', 0, 'b', 19.5, 'c', 0.5)");
    assert!(fits_weights(
        &sample,
        [("a", 80.0), ("b", 19.5), ("c", 0.5)]
    ));
    assert!(!fits_weights(
        &sample,
        [("a", 78.0), ("b", 21.5), ("c", 0.5)]
    ));
}

#[test]
fn strings() {
    assert!(fits_weights(
        &draws("length(random_string(0, 9))"),
        evenly(0..=9)
    ));
    let alphanumeric = ('0'..='z').filter(char::is_ascii_alphanumeric);
    assert!(fits_weights(
        &draws("random_string(1, 1)"),
        evenly(alphanumeric)
    ));
    assert!(fits_weights(
        &draws("random_string(1, 1, 'aé表𝄞')"),
        evenly("aé表𝄞".chars())
    ));
}

#[test]
fn timestamps() {
    let sample = draws("lpad(random_timestamp('2024-02-20', '2024-03-01 00:59:59.999999+01'), 10)");
    assert!(fits_weights(
        &sample,
        evenly((20..=29).map(|day| format!("2024-02-{day}")))
    ));
}

#[test]
fn vector_components() {
    let vectors = draws("random_vector(2)");
    let components = vectors
        .iter()
        .flat_map(|vector| vector.trim_matches(['[', ']']).split(','));
    let sample: Vec<f64> = components.map(|text| text.parse().unwrap()).collect();
    assert_eq!(sample.len(), 2 * DRAWS);
    assert!(fits_curve(sample, Uniform::new(-1.0, 1.0).unwrap()));
}
