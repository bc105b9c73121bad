/* A part of an STM32F405's memory. The firmware fails to link if it outgrows the flash, and fails
   when it runs if its stack reaches its statics. */
MEMORY
{
  FLASH : ORIGIN = 0x08000000, LENGTH = 192K
  RAM : ORIGIN = 0x20000000, LENGTH = 32K
}
