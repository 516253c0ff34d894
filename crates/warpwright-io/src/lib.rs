//! Image and height-map files for Warpwright.
