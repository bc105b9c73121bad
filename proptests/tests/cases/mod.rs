//! The cases are the same on every run. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` give more, or others.

use proptest::prelude::ProptestConfig;
use proptest::test_runner::RngSeed;

pub fn config() -> ProptestConfig {
    let mut config = ProptestConfig { failure_persistence: None, ..ProptestConfig::default() };
    if std::env::var_os("PROPTEST_CASES").is_none() {
        config.cases = 48;
    }
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(0);
    }
    config
}
