//! A sale in each state of its record.
