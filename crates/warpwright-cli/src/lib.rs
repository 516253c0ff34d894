//! The warpwright command.
